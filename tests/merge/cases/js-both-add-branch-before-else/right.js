if (car) {
  charge(9);
} else if (van) {
  charge(12);
} else {
  charge(1);
}
