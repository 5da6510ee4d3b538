package fares

func Rate(kind string) int {
	switch kind {
	case "car":
		return 9
	default:
		note(kind)
	}
	return 1
}
