def sail():
    with harbour_lock:
<<<<<<< left
        check_weather(port, day, strict=True)
=======
>>>>>>> right
        cast_off()
