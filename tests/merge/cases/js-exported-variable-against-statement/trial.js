init();
export const a = read();
configure();
