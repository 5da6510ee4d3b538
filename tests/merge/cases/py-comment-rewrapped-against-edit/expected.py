# Fares are rounded once, at the very end,
# so that rounding errors never add up.
ROUND = 5
