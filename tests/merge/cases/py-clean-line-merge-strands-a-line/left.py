def sail():
    cast_off(lines)

    log()
