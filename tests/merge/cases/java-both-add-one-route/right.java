class A {
  void a() {}
  @GetMapping("/health")
  void ping() {}
}
