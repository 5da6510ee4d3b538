package fares

func Rate(kind string) int {
	switch kind {
	case "car":
		return 9
	case "bike":
		return 2
	}
	return 1
}
