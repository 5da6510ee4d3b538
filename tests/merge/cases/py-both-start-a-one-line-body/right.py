def sail():
    check()
    cast_off()
