describe("x", () => {
  beforeEach(s);
  it("a", () => {});
  it("b", () => {});
});
