package a

func A() {}

// B does b.
func B() {}
