const a = 1;
export function f(a) {}
