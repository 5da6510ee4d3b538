# Tries three times.
send()
