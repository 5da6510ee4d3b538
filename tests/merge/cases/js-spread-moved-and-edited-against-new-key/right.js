const o = {
  a: 1,
  b: 1,
  ...rest,
  z: 1,
};
