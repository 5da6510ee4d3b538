class A {
 public:
  void a() {}
 private:
  int x;
};
