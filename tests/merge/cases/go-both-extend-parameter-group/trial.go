package a
func f(a, b, c int) {}
