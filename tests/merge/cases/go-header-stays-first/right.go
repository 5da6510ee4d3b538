// Package a does.
package a
