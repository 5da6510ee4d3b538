def sail():
    with harbour_lock:
        check_weather()
        cast_off()
