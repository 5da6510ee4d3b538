//go:build integration

package a

func A() {}

func B() {}
