def sail():
    cast_off()
    steer()
