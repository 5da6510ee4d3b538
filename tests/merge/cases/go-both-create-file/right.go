package fares

import "io"

func Child(w io.Writer) {}
