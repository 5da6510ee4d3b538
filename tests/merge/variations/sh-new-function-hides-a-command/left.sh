build() {
  make
}
test() {
  make check
}
