import a from "a";
// @ts-ignore
import z from "z";
