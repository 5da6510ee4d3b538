interface I {
  f(a: string): A;
}
