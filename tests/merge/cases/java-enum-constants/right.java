enum Mode {
    CAR,
    VAN;

    int wheels() { return 4; }
}
