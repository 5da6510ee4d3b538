package fares

func Sail() error {
	err = load()
	if err != nil {
		return err
	}
	return nil
}
