package a
func f() {
	b()
	c()
	d()
	x := 1
	e(x)
}
