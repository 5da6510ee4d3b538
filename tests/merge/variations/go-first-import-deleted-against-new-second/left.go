package a

import (
	"os"

	"x.org/d"
)
