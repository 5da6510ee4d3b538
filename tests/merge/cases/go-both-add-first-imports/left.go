package fares

import "os"

func Fare() {}
