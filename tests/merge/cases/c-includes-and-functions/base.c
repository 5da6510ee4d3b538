#include <stdio.h>

int fare(void) { return 5; }
