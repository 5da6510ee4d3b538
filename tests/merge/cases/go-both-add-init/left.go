package a

func init() { use(auth) }
