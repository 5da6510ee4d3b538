class A { int f() { return switch (x) {
  case 1, 2, 3 -> 1;
  default -> 0;
}; } }
