export const a = 1;
export const d = a + 1;
export const b = 2;
export const c = 3;
