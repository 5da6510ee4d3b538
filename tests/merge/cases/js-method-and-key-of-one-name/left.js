const o = {
  a: 1,
  b() {},
};
