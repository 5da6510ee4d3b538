build() {
  make
}
test() {
  make check
}
clean() {
  test -d out && rm -r out
}
