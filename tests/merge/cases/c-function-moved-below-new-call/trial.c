int b(void) { return a(); }
int c(void) { return 3; }
static int a(void) { return 1; }
