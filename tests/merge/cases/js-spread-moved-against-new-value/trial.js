const o = {...rest, a: 2, c: 3};
