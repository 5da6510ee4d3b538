interface I {
  f(a: string): A;
  f(a: number): C;
}
