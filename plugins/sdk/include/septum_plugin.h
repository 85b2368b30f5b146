/* A septum plugin as a shared library. It exports one function, `septum_plugin`.
 *
 * Each struct with a `size` only ever grows at the end, and the others never change. So a plugin
 * that was built against this header loads in every later septum, whose `host_version` may be
 * higher. A plugin that uses a function from a later header tests the `size` of septum's table
 * first. Strings are UTF-8 and end in a NUL. Nothing may unwind or longjmp into septum. */
#ifndef SEPTUM_PLUGIN_H
#define SEPTUM_PLUGIN_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#define SEPTUM_PLUGIN_VERSION 1

/* septum_host.h has the same two types, so that one file can include both. */
#ifndef SEPTUM_COMMON_TYPES
#define SEPTUM_COMMON_TYPES

/* What every call gives. When a call into septum fails, septum keeps the message: just pass the
 * status on. */
typedef int32_t SeptumStatus;
enum { SEPTUM_OK, SEPTUM_BAD_PARAMETER, SEPTUM_BAD_INPUT, SEPTUM_FAILED };

/* The type of an element. Rust plugins also pass the layouts of structs here. */
typedef uint64_t SeptumType;
enum {
    SEPTUM_I8, SEPTUM_U8, SEPTUM_I16, SEPTUM_U16, SEPTUM_I32, SEPTUM_U32, SEPTUM_I64, SEPTUM_U64,
    SEPTUM_F32, SEPTUM_F64
};

#endif

#define SEPTUM_TRY(call)                         \
    do {                                         \
        SeptumStatus septum_status = (call);     \
        if (septum_status) return septum_status; \
    } while (0)

/* Device memory, by number. It lives until it is released or the run ends. */
typedef uint32_t SeptumSpan;

/* An argument of a launch. Make one with the functions at the end. */
typedef struct {
    /* 0: a number, 1: a span, 2: a span whose length is the first element of the span `count`. */
    uint32_t kind;
    SeptumSpan span, count;
    uint32_t type;
    uint64_t bits;
} SeptumArgument;

/* The number of elements in a span, or of rows in a table. In a replayable stage it may be a count
 * on the device, which is at most `capacity`. Otherwise it is just `capacity`. */
typedef struct {
    size_t capacity;
    uint32_t is_counted;
    /* One u32, which septum keeps until the stage has run. It must not be written. */
    SeptumSpan count;
} SeptumLength;

/* A span with the number of its elements. */
typedef struct {
    SeptumSpan span;
    SeptumLength length;
} SeptumArray;

/* septum's building blocks. See `primitive` in SeptumSetup, and the last functions of SeptumRun. */
enum { SEPTUM_SCAN, SEPTUM_SORT, SEPTUM_COMPACT, SEPTUM_GATHER, SEPTUM_GROUP, SEPTUM_REDUCE };

/* How `reduce` combines values. The minimum and the maximum ignore NaN. */
enum { SEPTUM_SUM, SEPTUM_MIN, SEPTUM_MAX };

typedef struct {
    const char *name;
    SeptumArgument value;
} SeptumConstant;

/* What a stage is prepared from. It has no device and no data. It is valid during `prepare`, on
 * that thread. */
typedef struct SeptumSetup SeptumSetup;
struct SeptumSetup {
    size_t size;
    void *host;
    /* Sets the message of the failure that the stage is about to return, and gives `status`
     * back. */
    SeptumStatus (*fail)(const SeptumSetup *, SeptumStatus status, const char *message);
    /* The message of the last failure. It is valid until the next call. */
    const char *(*error)(const SeptumSetup *);
    /* A parameter's text, or NULL if it was not given. It is valid until `prepare` returns. */
    const char *(*parameter)(const SeptumSetup *, const char *name);
    /* 0: there is no such column. 1: there is, and its type is open. 2: there is, and `type` is
     * set. Other kinds of column may get higher numbers. */
    int32_t (*column)(const SeptumSetup *, const char *name, SeptumType *type);
    /* Asks for the column NAME or TABLE.NAME, converted to `type`. Floats may be infinite or
     * NaN. */
    SeptumStatus (*input)(const SeptumSetup *, const char *name, SeptumType type, uint32_t *input);
    /* Promises a column of the step's table if `table` is empty, or else of that new table. */
    SeptumStatus (*output)(const SeptumSetup *, const char *table, const char *name,
                           SeptumType type, uint32_t *output);
    /* Asks for the kernel PLUGIN.NAME. Those of septum itself change, and are refused. */
    SeptumStatus (*kernel)(const SeptumSetup *, const char *name, const SeptumConstant *constants,
                           size_t count, uint32_t *kernel);
    /* Adds a line to the run's summary. */
    void (*note)(const SeptumSetup *, const char *text);
    /* Like `input`, but an infinity or a NaN is an error before the stage runs. */
    SeptumStatus (*finite_input)(const SeptumSetup *, const char *name, SeptumType type,
                                 uint32_t *input);
    /* Asks for a column of integers of any width and sign. They are u64 if `column` gives that
     * type, and else i64. */
    SeptumStatus (*key)(const SeptumSetup *, const char *name, uint32_t *input);
    /* The name of a column of the step's table, or NULL past the last. It is valid until `prepare`
     * returns. */
    const char *(*column_name)(const SeptumSetup *, size_t index);
    /* Says that `parameter` was not given, and that the stage picked the columns `chosen` by their
     * names. It is an error if the step leaves one of `rivals` unread, or if the inputs of one run
     * lead to different choices. */
    SeptumStatus (*guess)(const SeptumSetup *, const char *parameter, const char *const *chosen,
                          size_t chosen_count, const char *const *rivals, size_t rival_count);
    /* Declares that the stage's commands depend on capacities alone, and never on the data. septum
     * may then record them once, and replay them for later inputs of about that size without
     * calling `run`. The stage takes sizes from SeptumLength, and its kernels from LEN. */
    void (*replayable)(const SeptumSetup *);

    /* 0: the column is no text. 1: it is, and gives numbers of whichever type is asked for. 2: the
     * same, but as f64 it would round some integers. */
    uint32_t (*text_kind)(const SeptumSetup *, const char *name);
    /* Adds a kernel source that the stage has written for this step. `*plugin` is the PLUGIN that its
     * kernels are asked for with, and is valid until `prepare` returns. */
    SeptumStatus (*add_source)(const SeptumSetup *, const char *text, const char **plugin);
    /* Declares an array that depends on these inputs and on the step's parameters alone, such as a
     * hash table. If all are columns of side tables, septum keeps it as long as those tables. `name`
     * tells it from the stage's others. See `kept` in SeptumRun. */
    SeptumStatus (*derived)(const SeptumSetup *, const char *name, const uint32_t *inputs,
                            size_t count, uint32_t *derived);
    /* Promises an output of u32: the numbers of some rows of the step's table. They become the table
     * `into`, or take the place of the step's own if that is empty. All columns follow. */
    SeptumStatus (*select_rows)(const SeptumSetup *, const char *into, uint32_t *output);
    /* Declares that a promised table holds totals, in the order of the columns `keys`. When outputs
     * are merged, its rows with equal keys are added. */
    SeptumStatus (*aggregate)(const SeptumSetup *, const char *table, const char *const *keys,
                              size_t count);
    /* If outputs are merged, sets `*is_wanted` and promises an output of f64 for a column of such a
     * table: for each row, equally many terms whose exact sum is the total. */
    SeptumStatus (*sum_terms)(const SeptumSetup *, const char *table, const char *column,
                              uint32_t *is_wanted, uint32_t *output);

    /* Declares that `run` will use a primitive on elements of `type`. SEPTUM_GATHER takes any number,
     * SEPTUM_COMPACT and SEPTUM_GROUP ignore the type, and the others take those of 32 or 64 bits. */
    SeptumStatus (*primitive)(const SeptumSetup *, uint32_t primitive, SeptumType type);
};

/* One run of a stage. Commands go to one stream, in order. It is valid during `run`, on that
 * thread. */
typedef struct SeptumRun SeptumRun;
struct SeptumRun {
    size_t size;
    void *host;
    /* As in SeptumSetup. */
    SeptumStatus (*fail)(const SeptumRun *, SeptumStatus status, const char *message);
    const char *(*error)(const SeptumRun *);
    /* The rows of the step's table. */
    size_t rows;
    /* A column, which must not be written. */
    SeptumStatus (*input)(const SeptumRun *, uint32_t input, SeptumSpan *span, size_t *len);
    /* Hands over a promised column. */
    SeptumStatus (*output)(const SeptumRun *, uint32_t output, SeptumSpan span);
    /* New memory, with any contents. `element_bytes` counts only for a struct, here and below. */
    SeptumStatus (*scratch)(const SeptumRun *, const char *name, SeptumType type,
                            size_t element_bytes, size_t len, SeptumSpan *span);
    /* Constant memory, with a copy of `bytes`. */
    SeptumStatus (*uniform)(const SeptumRun *, const char *name, SeptumType type,
                            size_t element_bytes, const void *bytes, size_t size_bytes,
                            SeptumSpan *span);
    /* A part of a span, as elements of `type`. */
    SeptumStatus (*view)(const SeptumRun *, SeptumSpan whole, SeptumType type, size_t element_bytes,
                         size_t start_bytes, size_t len, SeptumSpan *span);
    /* The memory goes back once the commands that use it have ended. */
    void (*release)(const SeptumRun *, SeptumSpan span);
    /* Both cover the whole span. `write` copies `bytes` at once; `read` waits for the stream. */
    SeptumStatus (*write)(const SeptumRun *, SeptumSpan span, const void *bytes, size_t size_bytes);
    SeptumStatus (*read)(const SeptumRun *, SeptumSpan span, void *bytes, size_t size_bytes);
    SeptumStatus (*fill)(const SeptumRun *, SeptumSpan span, SeptumArgument number);
    SeptumStatus (*copy)(const SeptumRun *, SeptumSpan from, SeptumSpan to);
    /* `size` counts items, or blocks if `in_blocks` is not 0. The arguments leave the constants
     * out. */
    SeptumStatus (*launch)(const SeptumRun *, uint32_t kernel, size_t size, uint32_t in_blocks,
                           const SeptumArgument *arguments, size_t count);
    /* Whether the kernel is safe Rust. */
    uint32_t (*is_safe)(const SeptumRun *, uint32_t kernel);
    /* For an output of unknown size: how much room to give it, and later whether that was enough.
     * If `check_fit` fails, return its status, and the stage is run again with more room. */
    size_t (*capacity)(const SeptumRun *, const char *name, size_t guess);
    SeptumStatus (*check_fit)(const SeptumRun *, const char *name, size_t needed);

    /* The length of the step's table, whose capacity is `rows`. */
    SeptumLength length;
    /* Like `input` and `output`, with a length. A replayable stage uses these. The span of an output
     * has as many elements as the capacity. */
    SeptumStatus (*column)(const SeptumRun *, uint32_t input, SeptumSpan *span,
                           SeptumLength *length);
    SeptumStatus (*output_column)(const SeptumRun *, uint32_t output, SeptumSpan span,
                                  SeptumLength length);

    /* The next three give the length in `count`, which is one u32 or one u64. They wait for it,
     * unless the stage is replayable. There it stays on the device, which checks that it fits. If it
     * does not, or if such a stage calls `read`, septum does the run again with every wait.
     *
     * This one gives `max` if that is less. */
    SeptumStatus (*bounded_length)(const SeptumRun *, SeptumSpan count, size_t max,
                                   SeptumLength *length);
    /* For memory that is allocated after the counting. `guess` is its first capacity, and septum
     * remembers under `name` what inputs of this size have needed. */
    SeptumStatus (*guessed_length)(const SeptumRun *, const char *name, SeptumSpan count,
                                   size_t guess, SeptumLength *length);
    /* For memory that was allocated with the `capacity` of this name, in place of `check_fit`. */
    SeptumStatus (*fitted_length)(const SeptumRun *, const char *name, SeptumSpan count,
                                  SeptumLength *length);
    /* A length and `addend` more, but no less than 0. */
    SeptumStatus (*add_to_length)(const SeptumRun *, SeptumLength length, int32_t addend,
                                  SeptumLength *sum);
    /* Reads a span of `count` u32 flags that are nearly always all 0. In a replayable stage it gives
     * zeros at once, and the device checks them as it does a length. */
    SeptumStatus (*expect_zeros)(const SeptumRun *, SeptumSpan flags, uint32_t *values,
                                 size_t count);

    /* Whether the kernel cannot leave its spans: it is neither UNCHECKED nor native here. */
    uint32_t (*is_checked)(const SeptumRun *, uint32_t kernel);

    /* Sets `*is_kept`, and if that is not 0 gives a derived array, which must not be written.
     * Otherwise make the array, and offer it to `keep`. It must not be written after that. */
    SeptumStatus (*kept)(const SeptumRun *, uint32_t derived, uint32_t *is_kept, SeptumSpan *span,
                         size_t *len);
    SeptumStatus (*keep)(const SeptumRun *, uint32_t derived, SeptumSpan span);

    /* The primitives, each of which `prepare` must have declared. Their results are new memory, and
     * have the same bits on every backend. None waits in a replayable stage.
     *
     * SEPTUM_SCAN: replaces each value with the sum of those before it. */
    SeptumStatus (*scan)(const SeptumRun *, SeptumArray values);
    /* SEPTUM_SORT: the keys in ascending order, and as u32 the row that each came from. Equal keys
     * keep their order. */
    SeptumStatus (*sort)(const SeptumRun *, SeptumArray keys, SeptumArray *sorted, SeptumArray *rows);
    /* SEPTUM_COMPACT: as u32, the rows where the u8 `keep` is not 0. */
    SeptumStatus (*compact)(const SeptumRun *, SeptumArray keep, SeptumArray *rows);
    /* SEPTUM_COMPACT: as u32, where each run of equal u32 `keys` starts, and where the last ends. */
    SeptumStatus (*run_offsets)(const SeptumRun *, SeptumArray keys, SeptumArray *offsets);
    /* SEPTUM_GATHER: the values in the u32 `rows`. */
    SeptumStatus (*gather)(const SeptumRun *, SeptumArray values, SeptumArray rows,
                           SeptumArray *picked);
    /* SEPTUM_GROUP: for each row, as u32, the first row that equals it in all `columns`. Those are i64
     * or u64, as `key` gives them. */
    SeptumStatus (*group)(const SeptumRun *, const SeptumArray *columns, size_t count,
                          SeptumArray *first_rows);
    /* SEPTUM_REDUCE: SEPTUM_SUM, _MIN or _MAX of the values from each of the u32 `offsets` up to the
     * next. If `offsets` is NULL, there is one total of all. */
    SeptumStatus (*reduce)(const SeptumRun *, uint32_t operation, SeptumArray values,
                           const SeptumArray *offsets, SeptumArray *totals);
};

typedef struct {
    size_t size;
    /* Without the plugin's name. */
    const char *name;
    const char *about;
    /* The names of its parameters, and then NULL. It may be NULL. */
    const char *const *parameters;
    /* Handed to `prepare`. */
    const void *data;
    /* Sets `*state` to what `run` needs. It may be called on any thread, and on several at once. */
    SeptumStatus (*prepare)(const void *data, const SeptumSetup *setup, void **state);
    /* It may be called on several threads at once with the same state, which it must not change. */
    SeptumStatus (*run)(const void *state, const SeptumRun *run);
    /* Frees the state of a `prepare` that succeeded, on any thread. It may be NULL. */
    void (*destroy)(void *state);
    /* Not 0 if it continues the work of its plugin's earlier steps. A parameter that its own step
     * does not give is then taken from their `with`, back to the first stage that continues no
     * other. */
    uint32_t continues;
    /* 0 */
    uint32_t reserved;
} SeptumStage;

/* Code for the CPU device, which septum-build makes for Rust plugins. Every later septum runs `abi`
 * 1. */
typedef struct {
    size_t size;
    uint32_t abi;
    /* "baseline", "avx2" or "avx512". */
    const char *isa;
    /* One for each kernel of the source, in order. */
    void (*const *entries)(const uint64_t *words, uint32_t first, uint32_t last);
    size_t count;
    /* What septum's compiler says of each entry, as JSON. With NULL they count as unchecked. */
    const char *info;
} SeptumCode;

typedef struct {
    size_t size;
    /* The file's name. One that ends in .cpp makes it C++. */
    const char *name;
    /* The source, which may include only <septum.h>. `septum plugin embed` writes one as a C
     * string. */
    const char *text;
    /* A list that ends in NULL. It may be NULL. */
    const SeptumCode *const *code;
    /* Not 0 for safe Rust kernels: `text` then has their signatures only. */
    uint32_t is_native;
    /* 0 */
    uint32_t reserved;
    /* NULL, or the name of another plugin of which this is the library's own copy. The library's
     * stages get the copy when they ask for that plugin's kernels, and nobody else sees it. */
    const char *copy_of;
} SeptumSource;

typedef struct {
    size_t size;
    /* What `septum run` and other workflows know it by. */
    const char *name;
    /* The workflow file. `septum plugin embed` writes one as a C string. */
    const char *text;
} SeptumWorkflow;

/* `septum plugin header backend` and `septum plugin header format` print their headers. */
struct SeptumBackend;
struct SeptumFormat;

typedef struct {
    /* SEPTUM_PLUGIN_VERSION */
    uint32_t version;
    size_t size;
    /* What the names of its kernels and stages start with: letters, digits, _ and -. */
    const char *name;
    /* Lists that end in NULL. Each may be NULL. */
    const SeptumSource *const *sources;
    const SeptumStage *const *stages;
    /* The plugin's own version, such as "1.2.0", which reports name. It may be NULL. */
    const char *plugin_version;
    /* More lists, like those above. */
    const SeptumWorkflow *const *workflows;
    const struct SeptumBackend *const *backends;
    const struct SeptumFormat *const *formats;
} SeptumPlugin;

/* Called once. All that the result leads to must stay as it is; the library is never unloaded. NULL
 * is a failure. */
__attribute__((visibility("default"))) const SeptumPlugin *septum_plugin(uint32_t host_version);

static inline SeptumArgument septum_span(SeptumSpan span) {
    SeptumArgument argument = {1, span, 0, 0, 0};
    return argument;
}

static inline SeptumArgument septum_counted(SeptumSpan span, SeptumSpan count) {
    SeptumArgument argument = {2, span, count, 0, 0};
    return argument;
}

/* A span whose LEN is `length`. */
static inline SeptumArgument septum_sized(SeptumSpan span, SeptumLength length) {
    return length.is_counted ? septum_counted(span, length.count) : septum_span(span);
}

static inline SeptumArgument septum_array(SeptumArray array) {
    return septum_sized(array.span, array.length);
}

static inline SeptumArgument septum_number(uint32_t type, uint64_t bits) {
    SeptumArgument argument = {0, 0, 0, type, bits};
    return argument;
}

static inline SeptumArgument septum_u32(uint32_t x) { return septum_number(SEPTUM_U32, x); }

static inline SeptumArgument septum_i32(int32_t x) {
    return septum_number(SEPTUM_I32, (uint32_t)x);
}

static inline SeptumArgument septum_f32(float x) {
    uint32_t bits;
    memcpy(&bits, &x, sizeof bits);
    return septum_number(SEPTUM_F32, bits);
}

static inline SeptumArgument septum_f64(double x) {
    uint64_t bits;
    memcpy(&bits, &x, sizeof bits);
    return septum_number(SEPTUM_F64, bits);
}

#ifdef __cplusplus
}
#endif
#endif
