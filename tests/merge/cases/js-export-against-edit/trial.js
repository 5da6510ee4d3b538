export function fare(n, rate) {
  return n * rate;
}
