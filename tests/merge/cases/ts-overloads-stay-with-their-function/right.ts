const a = 1;
export function g() {}
export function f(a) {}
