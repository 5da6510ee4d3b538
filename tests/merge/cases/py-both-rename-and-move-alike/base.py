A = 1
OLD = 3
B = 2
