build() {
  make
}
