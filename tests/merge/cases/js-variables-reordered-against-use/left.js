const b = 2;
const a = 1;
