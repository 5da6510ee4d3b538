const o = {
  b: 1,
  ...rest,
  a: 1,
  z: 1,
};
