<<<<<<< left
RETRIES = 4
=======
RETRIES = 5
>>>>>>> right
