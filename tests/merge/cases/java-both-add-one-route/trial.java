class A {
  void a() {}
  @GetMapping("/health")
  void h() {}
  @GetMapping("/health")
  void ping() {}
}
