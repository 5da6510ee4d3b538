from a import MAX, ZERO, load
