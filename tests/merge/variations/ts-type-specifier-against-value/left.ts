import { a, type User } from "./a";
