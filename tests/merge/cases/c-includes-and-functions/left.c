#include <stdio.h>
#include <math.h>

int fare(void) { return 5; }

/* After ten. */
int *night(void) { return 0; }
