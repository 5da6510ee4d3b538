export function fare(n) {
  return n * 2;
}
