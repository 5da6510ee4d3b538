const o = {a: 2, ...rest, c: 3};
