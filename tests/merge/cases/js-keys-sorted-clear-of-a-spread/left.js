const o = {
  ...rest,
  m: 0,
  a: 1,
  c: 1,
};
