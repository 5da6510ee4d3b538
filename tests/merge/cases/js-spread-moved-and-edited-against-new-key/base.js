const o = {
  a: 1,
  ...rest,
  z: 1,
};
