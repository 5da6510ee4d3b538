package a
func f() {
	x := 1
	b()
	c()
	d()
	e(x)
}
