const o = {
  a: 1,
  b: 2,
};
