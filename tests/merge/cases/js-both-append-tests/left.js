describe("fare", () => {
  it("rounds", () => {
    expect(fare(1)).toBe(5);
  });

  it("doubles at night", () => {
    expect(night(1)).toBe(10);
  });
});
