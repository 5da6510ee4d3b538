import { User } from "./user";

let u: User;
new User();
