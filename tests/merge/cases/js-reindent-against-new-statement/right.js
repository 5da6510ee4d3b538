function load(path) {
  read(path);
  log(path);
  return path;
}
