/* A septum backend in a shared library, which lists it under `backends` in its SeptumPlugin.
 *
 * A backend is thin. septum has checked each command, orders them, keeps the arenas, translates kernel
 * sources and caches their code. The backend has the driver's part: memory, streams, events, and
 * compiling and loading the text that it is given. `septum conformance` tests it.
 *
 * Any function may be called on any thread, and on several at once. One that is marked optional may be
 * NULL. Pointers that septum passes are valid until the call returns. Nothing is ever empty: no
 * allocation, copy, fill or launch. Structs with a `size` grow as in septum_plugin.h. */
#ifndef SEPTUM_BACKEND_H
#define SEPTUM_BACKEND_H

#include "septum_plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A backend's statuses, besides SEPTUM_OK and SEPTUM_FAILED. */
enum {
    /* The driver, a device or the compiler is absent. */
    SEPTUM_BACKEND_UNAVAILABLE = 16,
    SEPTUM_BACKEND_UNSUPPORTED,
    SEPTUM_BACKEND_BAD_SETTING,
    SEPTUM_BACKEND_NOT_COMPILED,
    /* The device stays usable. */
    SEPTUM_BACKEND_OUT_OF_MEMORY,
    SEPTUM_BACKEND_DEVICE_LOST
};

/* The backend defines these. septum frees all others before their device. */
typedef struct SeptumDevice SeptumDevice;
typedef struct SeptumStream SeptumStream;
typedef struct SeptumStreamEvent SeptumStreamEvent;
typedef struct SeptumGraph SeptumGraph;

/* Takes a result of any length, and copies it. Each call is one item. A string needs no NUL. */
typedef struct {
    void *host;
    void (*add)(void *host, const void *bytes, size_t size_bytes);
} SeptumOutput;

/* Code for the other side to run. Call `finish` at most once, on any thread: with 1 to run it, or with
 * 0 to give it up. */
typedef struct {
    void *data;
    void (*finish)(void *data, uint32_t should_run);
} SeptumCall;

typedef struct {
    size_t size;
    const char *name;
    /* Its architecture or driver, for people to read. It may be NULL. */
    const char *details;
    uint64_t memory_bytes;
    /* 0 stands for all of the memory. */
    uint64_t largest_allocation_bytes;
    /* Not 0 for a GPU or the like, which `backend = "auto"` prefers. */
    uint32_t is_accelerator;
    /* Not 0 if its memory is the host's, with addresses for handles. */
    uint32_t shares_host_memory;
} SeptumDeviceInfo;

typedef struct {
    void *host;
    void (*add)(void *host, const SeptumDeviceInfo *device);
} SeptumDeviceList;

enum {
    SEPTUM_DEVICE_MEMORY,
    /* Device memory of up to 64 KiB, which kernels take as UNIFORM. */
    SEPTUM_CONSTANT_MEMORY,
    /* Memory that the host can read and write, and the device copy. Its handle is its address. */
    SEPTUM_HOST_MEMORY
};

/* A position in an allocation. */
typedef struct {
    uint32_t space;
    uint64_t handle;
    size_t offset_bytes;
} SeptumRegion;

/* Says that this word of a launch is an offset into the allocation with this handle. */
typedef struct {
    size_t word;
    uint64_t handle;
} SeptumBinding;

enum { SEPTUM_LAUNCH, SEPTUM_COPY, SEPTUM_FILL };

/* Answer a kind that you do not know with SEPTUM_BACKEND_UNSUPPORTED. */
typedef struct {
    size_t size;
    uint32_t kind;

    /* A launch. `is_coarse` hints that each block has much to do.
     *
     * Where handles are addresses, add each binding's handle to its word. A CUDA or HIP kernel then
     * takes the words as one struct, and one for the CPU takes their address and a range of blocks.
     * An OpenCL kernel takes the words as they are, and then a buffer for each of the words 0, 6, 7, 8
     * and 9, which is NULL without a binding, and then for each binding from word 10 on. */
    uint32_t is_coarse;
    uint64_t kernel;
    uint32_t blocks, block_size;
    const uint64_t *words;
    size_t word_count;
    const SeptumBinding *bindings;
    size_t binding_count;

    /* A copy, between regions that do not overlap and of which at most one is the host's. Or a fill of
     * `to`, with a number of 1, 2, 4 or 8 bytes. */
    SeptumRegion from, to;
    size_t size_bytes;
    uint64_t bits;
    size_t width_bytes;
} SeptumCommand;

/* A command of a graph, and the earlier nodes that it must wait for. */
typedef struct {
    const SeptumCommand *command;
    const size_t *after;
    size_t after_count;
} SeptumNode;

/* What septum translates kernels to, and holds them to. It comes with no limits. */
typedef struct {
    size_t size;
    /* "cuda", "hip" or "opencl"; or C for the CPU, as "baseline", "avx2" or "avx512". It must last. */
    const char *target;
    /* For one block, for one thread, and the number of UNIFORM parameters. */
    size_t shared_bytes, private_bytes, constant_args;
    /* Not 0 if a block runs on a stack of the host's of this size: with the private memory of all its
     * threads, or for the CPU's C with that of one. */
    size_t stack_bytes;
} SeptumCompilerInfo;

enum {
    /* The same bits as on every other device, or else SEPTUM_BACKEND_UNSUPPORTED. */
    SEPTUM_EXACT_MATHS,
    /* Exact if the device can be, and otherwise its own. */
    SEPTUM_INEXACT_MATHS,
    SEPTUM_FAST_MATHS
};

typedef struct {
    size_t size;
    /* The name of the author's file, and its whole translation. */
    const char *name;
    const char *text;
    /* What `flags` gave, without each -D and -U, and then NULL. */
    const char *const *flags;
    uint32_t is_cpp;
} SeptumCompileJob;

typedef struct {
    /* What launches will carry. */
    uint64_t kernel;
    uint32_t max_block_size;
} SeptumLoadedKernel;

typedef struct SeptumBackend {
    size_t size;
    /* What `backend = "NAME"` selects it by. */
    const char *name;
    /* Handed to `devices` and `open`. */
    const void *data;
    /* Not 0 if its compiler takes C++, and if `backend = "auto"` may pick it. */
    uint32_t runs_cpp, is_automatic;
    /* The message of this thread's last failure. It must last until the thread's next call. */
    const char *(*error)(void);

    /* `settings` is the whole configuration as JSON. The backend's own keys are in `backends.NAME`. */
    SeptumStatus (*devices)(const void *data, const char *settings, const SeptumDeviceList *list);
    SeptumStatus (*open)(const void *data, size_t index, const char *settings, SeptumDevice **device);
    void (*close)(SeptumDevice *);

    /* Memory, in large pieces that are aligned to 256 bytes. */
    SeptumStatus (*allocate)(SeptumDevice *, uint32_t space, size_t size_bytes, uint64_t *handle);
    void (*free)(SeptumDevice *, uint32_t space, uint64_t handle, size_t size_bytes);
    /* Optional: where memory is that another library has allocated. */
    SeptumStatus (*locate)(SeptumDevice *, uint64_t handle, size_t offset_bytes, SeptumRegion *region);

    /* Kernels. septum finds code in its cache and its bundles by the architecture, the flags and the
     * identity, and calls `compile` only if there is none. The next three need no compiler. */
    SeptumStatus (*describe_compiler)(SeptumDevice *, SeptumCompilerInfo *info);
    SeptumStatus (*arch)(SeptumDevice *, const SeptumOutput *name);
    /* Those of `rtc.flags` too. With "-DSEPTUM_DIVIDE_IN_F64" among them, OpenCL code does not rely on
     * the device's division and roots of f32. */
    SeptumStatus (*flags)(SeptumDevice *, uint32_t maths, const SeptumOutput *flags);
    /* All else that code depends on, such as versions. SEPTUM_BACKEND_UNAVAILABLE without a compiler. */
    SeptumStatus (*identity)(SeptumDevice *, const SeptumOutput *identity);
    SeptumStatus (*compile)(SeptumDevice *, const SeptumCompileJob *job, const SeptumOutput *code);
    /* Loads code until the device closes, and fills in a kernel for each symbol. Both lists end in
     * NULL. */
    SeptumStatus (*link)(SeptumDevice *, const void *code, size_t size_bytes, const char *const *flags,
                         const char *const *symbols, SeptumLoadedKernel *kernels);

    /* Streams, which do what they are given in order, and start without anyone waiting. */
    SeptumStatus (*create_stream)(SeptumDevice *, SeptumStream **stream);
    /* Optional: wraps a native stream that its maker still owns. */
    SeptumStatus (*adopt_stream)(SeptumDevice *, uint64_t native, SeptumStream **stream);
    /* Work that is queued still finishes. */
    void (*free_stream)(SeptumStream *);
    SeptumStatus (*submit)(SeptumStream *, const SeptumCommand *command);
    /* Optional: the same, with timed events of its start and its end. */
    SeptumStatus (*submit_timed)(SeptumStream *, const SeptumCommand *command,
                                 SeptumStreamEvent **start, SeptumStreamEvent **end);
    /* Queues host code, which may block and call the driver. Later work waits until it has returned. */
    SeptumStatus (*call)(SeptumStream *, SeptumCall call);
    /* Holds later work back until septum runs `release`, which may be after the stream is freed. */
    SeptumStatus (*hold)(SeptumStream *, SeptumCall *release);
    /* An event that completes once all that is queued so far has finished. */
    SeptumStatus (*record)(SeptumStream *, uint32_t is_timed, SeptumStreamEvent **event);
    /* Holds later work back until the event has completed, even if that is freed before. */
    SeptumStatus (*wait)(SeptumStream *, SeptumStreamEvent *event);
    /* Optional: blocks until all that is queued so far has finished. */
    SeptumStatus (*synchronize_stream)(SeptumStream *);
    /* Optional: gives 1 and the driver's handle, or 0. */
    uint32_t (*native_stream)(SeptumStream *, uint64_t *native);
    /* Optional: runs `queue` before it returns, which puts another library's work on that handle. */
    SeptumStatus (*lend)(SeptumStream *, SeptumCall queue);

    /* Events. A failure of any of these means that the device is lost, and must wake every waiter. */
    void (*free_event)(SeptumStreamEvent *);
    SeptumStatus (*is_complete)(SeptumStreamEvent *, uint32_t *is_complete);
    SeptumStatus (*synchronize_event)(SeptumStreamEvent *);
    /* Runs `wake` once the event has completed or the device is lost, even if the event is freed
     * before. It neither blocks nor calls the backend. */
    SeptumStatus (*when_complete)(SeptumStreamEvent *, SeptumCall wake);
    /* Both are timed and complete. It is 0 if `end` came first. */
    SeptumStatus (*elapsed)(SeptumStreamEvent *start, SeptumStreamEvent *end, uint64_t *nanoseconds);
    /* Optional, as `native_stream`. */
    uint32_t (*native_event)(SeptumStreamEvent *, uint64_t *native);

    /* Optional, all three or none: commands in a form that is launched at once. Without them, or if
     * `*graph` is NULL, septum submits the commands one by one. */
    SeptumStatus (*create_graph)(SeptumDevice *, const SeptumNode *nodes, size_t count,
                                 SeptumGraph **graph);
    SeptumStatus (*launch_graph)(SeptumStream *, SeptumGraph *graph);
    /* A launch that is queued still finishes. */
    void (*free_graph)(SeptumGraph *);
} SeptumBackend;

#ifdef __cplusplus
}
#endif
#endif
