const o = {
  ...rest,
  m: 0,
  c: 1,
  b: 1,
  a: 1,
};
