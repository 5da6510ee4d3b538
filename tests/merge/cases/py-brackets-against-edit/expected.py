total = fare + levy
