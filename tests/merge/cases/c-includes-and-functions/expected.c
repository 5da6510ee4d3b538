#include <stdio.h>
#include <math.h>
#include <time.h>

int fare(void) { return 5; }

/* After ten. */
int *night(void) { return 0; }

int child(void) { return 2; }
