class A { int f() { return switch (x) {
  case 1, 3 -> 1;
  default -> 0;
}; } }
