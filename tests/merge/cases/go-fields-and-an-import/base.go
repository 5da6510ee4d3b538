package fares

type Trip struct {
	From  string
	Leave int
	Seats int
}
