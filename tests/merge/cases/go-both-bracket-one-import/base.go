package fares

import "fmt"
