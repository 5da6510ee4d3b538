if (car) {
  charge(9);
} else {
  charge(1);
}
