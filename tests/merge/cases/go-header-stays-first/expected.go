// Copyright.

// Package a does.
package a
