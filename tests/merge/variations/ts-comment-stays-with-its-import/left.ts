// @ts-ignore
import z from "z";
