enum Mode {
    CAR,
    BIKE,
    VAN;

    int wheels() { return 4; }
}
