package fares

func Sail() error {
	err = fuel()
	if err != nil {
		return err
	}
	return nil
}
