const o = {
  ...opts.rest,
  a: 1,
  b: 1,
  z: 1,
};
