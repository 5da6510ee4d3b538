def sail():
    with harbour_lock:
        check_weather()
        sound_horn(times=3)
        cast_off()
