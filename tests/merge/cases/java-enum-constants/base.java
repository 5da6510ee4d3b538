enum Mode {
    CAR;

    int wheels() { return 4; }
}
