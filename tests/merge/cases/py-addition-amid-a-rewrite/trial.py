def sail():
    board(everyone=True)
    print("cars are on")
    cast_off()
