T = 60  # half a minute
