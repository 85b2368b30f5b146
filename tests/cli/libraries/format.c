/* The format `adc`: the letters ADC1, and then one count in each byte. */
#include <stdlib.h>

#include "septum_format.h"

#define MARK "ADC1"
#define MARK_BYTES 4

/* Arrow's C data interface. */
struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *);
    void *private_data;
};

struct SeptumReader {
    const uint8_t *counts;
    size_t rows;
};

/* All the memory of one batch. */
typedef struct {
    struct ArrowArray column, *columns[1];
    const void *no_buffers[1], *buffers[2];
    uint8_t counts[];
} Batch;

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }

static void release_array(struct ArrowArray *array) {
    free(array->private_data);
    array->release = NULL;
}

static struct ArrowSchema schema_of(size_t column_count) {
    static struct ArrowSchema column = {.format = "C", .name = "adc", .release = release_schema};
    static struct ArrowSchema *columns[] = {&column};
    return (struct ArrowSchema){
        .format = "+s", .name = "", .n_children = column_count, .children = columns, .release = release_schema};
}

static uint32_t recognises(const void *data, const uint8_t *start, size_t size_bytes) {
    return size_bytes >= MARK_BYTES && !memcmp(start, MARK, MARK_BYTES);
}

static SeptumStatus open_file(const void *data, const uint8_t *bytes, size_t size_bytes,
                              uint64_t max_size_bytes, const SeptumFormatHost *host,
                              SeptumReader **reader, struct ArrowSchema *schema) {
    if (size_bytes == MARK_BYTES) return host->fail(host, SEPTUM_BAD_INPUT, "it has no counts");
    *reader = malloc(sizeof **reader);
    **reader = (SeptumReader){bytes + MARK_BYTES, size_bytes - MARK_BYTES};
    *schema = schema_of(1);
    return SEPTUM_OK;
}

static SeptumStatus read_rows(SeptumReader *reader, const size_t *columns, size_t count,
                              const SeptumFormatHost *host) {
    Batch *batch = calloc(1, sizeof *batch + reader->rows);
    memcpy(batch->counts, reader->counts, reader->rows);
    batch->buffers[1] = batch->counts;
    batch->columns[0] = &batch->column;
    batch->column = (struct ArrowArray){
        .length = reader->rows, .n_buffers = 2, .buffers = batch->buffers, .release = release_array};

    struct ArrowSchema schema = schema_of(count);
    struct ArrowArray array = {.length = reader->rows, .n_buffers = 1, .buffers = batch->no_buffers,
                               .n_children = count, .children = batch->columns,
                               .release = release_array, .private_data = batch};
    return host->rows(host, &schema, &array);
}

static void close_file(SeptumReader *reader) { free(reader); }

static SeptumStatus write_file(const void *data, const struct ArrowSchema *schema,
                               struct ArrowArray *array, const SeptumFormatHost *host) {
    if (schema->n_children != 1 || strcmp(schema->children[0]->format, "C")) {
        return host->fail(host, SEPTUM_BAD_INPUT, "it holds one column of u8");
    }
    const struct ArrowArray *column = array->children[0];
    SEPTUM_TRY(host->bytes(host, MARK, MARK_BYTES));
    return host->bytes(host, (const uint8_t *)column->buffers[1] + column->offset, array->length);
}

const SeptumPlugin *septum_plugin(uint32_t host_version) {
    static const SeptumFormat format = {
        .size = sizeof format,
        .name = NAME,
        .has_signature = 1,
        .recognises = recognises,
        .open = open_file,
        .read = read_rows,
        .close = close_file,
        .write = write_file,
    };
    static const SeptumFormat *const formats[] = {&format, NULL};
    static const SeptumPlugin plugin = {
        .version = SEPTUM_PLUGIN_VERSION, .size = sizeof plugin, .name = "counts", .formats = formats};
    return &plugin;
}
