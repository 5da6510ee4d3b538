// Copyright.

package a
