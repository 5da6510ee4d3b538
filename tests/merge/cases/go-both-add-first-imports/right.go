package fares

import (
	"io"
	"os"
)

func Fare() {}
