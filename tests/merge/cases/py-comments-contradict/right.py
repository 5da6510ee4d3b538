# Tries five times.
send()
