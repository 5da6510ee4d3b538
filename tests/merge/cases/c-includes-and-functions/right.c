#include <stdio.h>
#include <time.h>

int fare(void) { return 5; }

int child(void) { return 2; }
