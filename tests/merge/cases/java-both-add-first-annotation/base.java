class Fare {
    void total() {}
}
