package a
func f(a, c int) {}
