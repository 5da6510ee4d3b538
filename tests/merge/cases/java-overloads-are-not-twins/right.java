class Fare {
    int total() { return 0; }

    int total(String code) { return 1; }
}
