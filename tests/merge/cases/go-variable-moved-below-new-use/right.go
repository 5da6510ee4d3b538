package a
func f() {
	x := 1
	b()
	g(x)
	c()
	d()
	e(x)
}
