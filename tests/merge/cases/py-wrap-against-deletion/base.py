def sail():
    check_weather()
    sound_horn(times=3)
    cast_off()
