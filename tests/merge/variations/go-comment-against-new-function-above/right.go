package a

func A() {}

func B() {}
