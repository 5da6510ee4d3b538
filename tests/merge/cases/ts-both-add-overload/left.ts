interface I {
  f(a: string): A;
  f(a: any): B;
}
