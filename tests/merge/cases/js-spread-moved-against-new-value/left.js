const o = {...rest, a: 1, c: 3};
