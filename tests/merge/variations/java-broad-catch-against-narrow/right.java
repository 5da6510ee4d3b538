class A {
    void f() {
        try {
            g();
        } catch (A a) {
        } catch (IOException e) {
            retry();
        }
    }
}
