#define _GNU_SOURCE
#include <stdio.h>
