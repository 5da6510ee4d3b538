package a

func init() { use(log) }
