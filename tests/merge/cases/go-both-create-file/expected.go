package fares

import (
	"fmt"
	"os"
	"io"
)

func Night() { fmt.Println(os.Args) }

func Child(w io.Writer) {}
