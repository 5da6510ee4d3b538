T = 30  # half a minute
