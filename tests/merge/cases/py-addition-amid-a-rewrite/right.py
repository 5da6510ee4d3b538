def sail():
    load_cars()
    print("cars are on")
    load_people()
    cast_off()
