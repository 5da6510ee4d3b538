class Fare {
    @Cached
    void total() {}
}
