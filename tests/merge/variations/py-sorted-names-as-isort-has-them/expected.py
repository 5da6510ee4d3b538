from a import MAX, ZERO, Cart, load
