def sail():
    cast_off(lines)

    steer(course)

    log()
