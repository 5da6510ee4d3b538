const o = {
  ...rest,
  m: 0,
  b: 1,
  a: 1,
  c: 1,
};
