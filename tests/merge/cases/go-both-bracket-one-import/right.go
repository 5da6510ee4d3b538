package fares

import (
	"fmt"
	"time"
)
