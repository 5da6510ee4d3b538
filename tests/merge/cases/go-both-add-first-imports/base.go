package fares

func Fare() {}
