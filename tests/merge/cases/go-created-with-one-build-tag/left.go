//go:build integration

package a

func A() {}
