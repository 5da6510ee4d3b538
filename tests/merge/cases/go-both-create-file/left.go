package fares

import (
	"fmt"
	"os"
)

func Night() { fmt.Println(os.Args) }
