import a
import b
import z
