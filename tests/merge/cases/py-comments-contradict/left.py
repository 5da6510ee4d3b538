# Tries four times.
send()
