package fares

import (
	"fmt"
	"sort"
)
