import { a } from "./a";

export interface Trip {
  from: string;
}

type Mode = { car: boolean };
