from a import MAX, load
