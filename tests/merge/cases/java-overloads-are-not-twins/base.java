class Fare {
    int total() { return 0; }
}
