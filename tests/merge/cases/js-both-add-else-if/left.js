function rate(kind) {
  if (kind === "car") {
    return 9;
  } else {
    note(kind);
  }
  return 1;
}
