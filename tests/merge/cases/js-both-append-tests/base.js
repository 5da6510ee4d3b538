describe("fare", () => {
  it("rounds", () => {
    expect(fare(1)).toBe(5);
  });
});
