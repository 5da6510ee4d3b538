<<<<<<< left
package a
=======
package a_test
>>>>>>> right

import "testing"

func TestA(t *testing.T) {}

func TestB(t *testing.T) {}
