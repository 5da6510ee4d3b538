package a

func f() {
	x := g()
	mid()
	more(x)
}
