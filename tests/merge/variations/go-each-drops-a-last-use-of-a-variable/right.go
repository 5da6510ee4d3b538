package a

func f() {
	x := g()
	use(x)
	mid()
}
