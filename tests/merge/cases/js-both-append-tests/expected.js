describe("fare", () => {
  it("rounds", () => {
    expect(fare(1)).toBe(5);
  });

  it("doubles at night", () => {
    expect(night(1)).toBe(10);
  });

  it("halves for children", () => {
    expect(child(1)).toBe(3);
  });
});
