import { a } from "./a";
import { clamp, round } from "./numbers";

export interface Trip {
  from: string;
  /** After ten. */
  night?: boolean;
  child?: boolean;
}

type Mode = { car: boolean; bike: boolean; van: boolean };
