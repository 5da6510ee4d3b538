package a_test

import "testing"

func TestB(t *testing.T) {}
