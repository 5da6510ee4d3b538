function rate(kind) {
  if (kind === "car") {
    return 9;
  } else if (kind === "bike") {
    return 2;
  }
  return 1;
}
