// The manylinux wheel is linked with glibc 2.28, but with headers and static libraries that expect this flag
// of 2.32's.
#include <features.h>

#if !__GLIBC_PREREQ(2, 32)
// Zero is always safe: it means that there may be threads.
char __libc_single_threaded = 0;
#endif
