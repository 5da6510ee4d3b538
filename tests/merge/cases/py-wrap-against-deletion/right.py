def sail():
    check_weather()
    cast_off()
