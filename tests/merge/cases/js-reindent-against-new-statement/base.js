function load(path) {
  read(path);
  return path;
}
