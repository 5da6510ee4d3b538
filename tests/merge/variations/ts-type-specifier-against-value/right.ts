import { a, User } from "./a";
