class A {
    void f() {
        try {
            g();
        } catch (A a) {
        } catch (Exception e) {
            log(e);
        }
    }
}
