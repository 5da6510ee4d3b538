class A {
  void a() {}
}
