class Fare {
    int total() { return 0; }

    int total(int seats) { return seats; }

    int total(String code) { return 1; }
}
