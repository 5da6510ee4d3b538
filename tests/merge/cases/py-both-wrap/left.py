def sail():
    with harbour_lock:
        cast_off(lines)
        steer(course)
