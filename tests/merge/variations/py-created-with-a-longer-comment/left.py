# Licence.

A = 1
