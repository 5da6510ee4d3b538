#include <sched.h>
#include <stdio.h>
