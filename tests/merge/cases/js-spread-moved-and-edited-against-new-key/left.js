const o = {
  ...opts.rest,
  a: 1,
  z: 1,
};
