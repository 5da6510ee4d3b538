const a = 1;
export function g() {}
export function f(a: string): A;
export function f(a: number): B;
export function f(a) {}
