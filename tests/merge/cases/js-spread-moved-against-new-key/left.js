const o = {
  ...rest,
  a: 1,
  z: 1,
};
