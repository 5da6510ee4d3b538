package fares

import (
	"fmt"
	"sort"
	"time"
)
