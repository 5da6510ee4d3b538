package a

import (
	"os"

	"x.org/b"
	"x.org/d"
)
