package fares

import "time"

type Trip struct {
	From  string
	Leave time.Time
	Seats uint8
}
