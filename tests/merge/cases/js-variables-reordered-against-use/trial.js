const b = a + 2;
const a = 1;
