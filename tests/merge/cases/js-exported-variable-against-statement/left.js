init();
export const a = read();
