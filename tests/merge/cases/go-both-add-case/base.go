package fares

func Rate(kind string) int {
	switch kind {
	case "car":
		return 9
	}
	return 1
}
