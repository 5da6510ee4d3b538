<<<<<<< left
# Tries four times.
=======
# Tries five times.
>>>>>>> right
send()
