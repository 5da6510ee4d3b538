package m

import "fmt"

func A() string { return "a" }
func B() string { return "b" }
