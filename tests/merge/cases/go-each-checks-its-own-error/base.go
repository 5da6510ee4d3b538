package fares

func Sail() error {
	return nil
}
