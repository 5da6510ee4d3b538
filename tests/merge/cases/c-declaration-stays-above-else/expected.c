#ifdef A
int a;
int c;
#else
int b;
#endif
