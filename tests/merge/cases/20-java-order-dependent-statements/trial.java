class Fare {
    static int total(int cents) {
        int due = cents;
        due -= 200;
        due *= 2;
        return due;
    }
}
