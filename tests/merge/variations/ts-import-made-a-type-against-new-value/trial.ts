import type { User } from "./user";

let u: User;
new User();
