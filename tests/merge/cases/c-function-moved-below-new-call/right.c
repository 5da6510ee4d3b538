static int a(void) { return 1; }
int b(void) { return a(); }
int c(void) { return 3; }
