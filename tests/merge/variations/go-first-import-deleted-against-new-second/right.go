package a

import (
	"os"

	"x.org/b"
	"x.org/c"
	"x.org/d"
)
