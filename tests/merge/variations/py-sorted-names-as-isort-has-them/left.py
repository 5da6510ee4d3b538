from a import MAX, Cart, load
