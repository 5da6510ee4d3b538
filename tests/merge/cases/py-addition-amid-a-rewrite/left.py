def sail():
    board(everyone=True)
    cast_off()
