class Fare {
    @Timed
    @Cached
    void total() {}
}
