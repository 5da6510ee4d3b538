A = 1
B = 2
NEW = 3
L = 7
