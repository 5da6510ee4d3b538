class Fare {
    @Timed
    void total() {}
}
