class A {
    int f(int x) {
        switch (x) {
            case 3:
                return 3;
            case 1:
                return 1;
        }
    }
}
