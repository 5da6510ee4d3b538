package a
func f() {
	b()
	g(x)
	c()
	d()
	x := 1
	e(x)
}
