def sail():
    if cleared:
        cast_off(lines)

        steer(course)

    log()
