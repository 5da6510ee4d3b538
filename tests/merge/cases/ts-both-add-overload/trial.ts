interface I {
  f(a: string): A;
  f(a: any): B;
  f(a: number): C;
}
