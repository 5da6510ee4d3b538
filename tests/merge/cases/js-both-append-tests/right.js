describe("fare", () => {
  it("rounds", () => {
    expect(fare(1)).toBe(5);
  });

  it("halves for children", () => {
    expect(child(1)).toBe(3);
  });
});
