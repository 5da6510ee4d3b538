import a
import z
