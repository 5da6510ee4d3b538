enum Mode {
    CAR,
    BIKE;

    int wheels() { return 4; }
}
