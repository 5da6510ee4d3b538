class A {
 public:
  void a() {}
  void b() {}
 private:
  int x;
};
