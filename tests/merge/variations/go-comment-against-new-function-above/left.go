package a

// B does b.
func B() {}
