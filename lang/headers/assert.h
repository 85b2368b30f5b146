/* `assert` is built in. As in C, each inclusion of this header looks at NDEBUG again. */

#undef assert
#ifdef NDEBUG
#define assert(condition) ((void)0)
#endif

#define static_assert _Static_assert
