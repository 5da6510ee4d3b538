import { a } from "./a";
import { clamp } from "./numbers";

export interface Trip {
  from: string;
  /** After ten. */
  night?: boolean;
}

type Mode = { car: boolean; bike: boolean };
