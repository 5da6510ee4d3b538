def sail():
    check_weather(port, day)
    cast_off()
