def sail():
    if cleared:
        cast_off(lines)

    log()
