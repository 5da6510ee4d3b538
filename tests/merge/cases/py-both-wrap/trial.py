def sail():
    if cleared:
        with harbour_lock:
            cast_off(lines)
            steer(course)
