def sail():
    cast_off(lines)
    steer(course, slowly=True)
    log()
