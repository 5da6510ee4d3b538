class A {
    int f(int x) {
        switch (x) {
            case 2:
            case 1:
                return 1;
        }
    }
}
