#define _GNU_SOURCE
#include <sched.h>
#include <stdio.h>
