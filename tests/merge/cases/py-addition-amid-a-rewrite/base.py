def sail():
    load_cars()
    load_people()
    cast_off()
