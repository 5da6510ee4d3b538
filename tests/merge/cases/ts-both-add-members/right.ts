import { a } from "./a";
import { round } from "./numbers";

export interface Trip {
  from: string;
  child?: boolean;
}

type Mode = { car: boolean; van: boolean };
