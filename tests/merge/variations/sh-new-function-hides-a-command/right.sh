build() {
  make
}
clean() {
  test -d out && rm -r out
}
