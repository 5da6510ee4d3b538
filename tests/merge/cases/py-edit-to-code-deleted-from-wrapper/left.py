def sail():
    with harbour_lock:
        check_weather(port, day, strict=True)
        cast_off()
