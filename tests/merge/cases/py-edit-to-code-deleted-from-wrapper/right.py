def sail():
    cast_off()
