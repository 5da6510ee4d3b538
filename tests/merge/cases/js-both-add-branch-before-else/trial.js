if (car) {
  charge(9);
} else if (van) {
  charge(12);
} else if (bike) {
  charge(2);
} else {
  charge(1);
}
