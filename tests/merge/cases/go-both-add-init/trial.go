package a

func init() { use(auth) }

func init() { use(log) }
