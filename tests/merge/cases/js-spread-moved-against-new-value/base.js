const o = {a: 1, ...rest, c: 3};
