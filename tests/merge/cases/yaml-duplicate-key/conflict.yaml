<<<<<<< left
port: 80
=======
port: 81
>>>>>>> right
a: 1
b: 2
c: 3
d: 4
