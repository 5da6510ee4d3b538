int b(void) { return 2; }
int c(void) { return 3; }
static int a(void) { return 1; }
