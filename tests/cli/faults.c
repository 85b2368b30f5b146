/* A preloaded library that fails like a network file system, with the error number in $FAULT. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef int (*Open)(const char *, int, ...);

static int fail(void) {
    errno = atoi(getenv("FAULT"));
    return -1;
}

int flock() { return fail(); }
int futimens() { return fail(); }
int utimensat() { return fail(); }

/* Fails for the paths that have $PART in them. */
int open64(const char *path, int flags, int mode) {
    if (strstr(path, getenv("PART"))) return fail();
    Open real_open = (Open)dlsym(RTLD_NEXT, "open64");
    return real_open(path, flags, mode);
}
