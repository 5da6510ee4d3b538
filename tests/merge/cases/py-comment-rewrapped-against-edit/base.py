# Fares are rounded once, at the very end, so that small errors never add up.
ROUND = 5
