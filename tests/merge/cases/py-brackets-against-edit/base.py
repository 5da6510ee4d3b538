total = fare + tax
