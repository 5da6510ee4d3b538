package a

import (
	"os"

	"x.org/c"
	"x.org/d"
)
