/* A table format in a shared library, which lists it under `formats` in its SeptumPlugin.
 *
 * septum unpacks gzip, keeps to the limits, converts columns and writes files safely. A format only
 * decodes and encodes. Rows pass as one struct array of Arrow's C data interface, with a child for
 * each column; define its two structs by including Arrow's or nanoarrow's header.
 *
 * Any function may be called on any thread, and on several at once. */
#ifndef SEPTUM_FORMAT_H
#define SEPTUM_FORMAT_H

#include "septum_plugin.h"

#ifdef __cplusplus
extern "C" {
#endif

struct ArrowSchema;
struct ArrowArray;

/* The format defines it: an open file. */
typedef struct SeptumReader SeptumReader;

/* septum's side of one call. It is valid during that call, on that thread. */
typedef struct SeptumFormatHost SeptumFormatHost;
struct SeptumFormatHost {
    size_t size;
    void *host;
    /* Sets the message of the failure that the format is about to return, and gives `status` back. */
    SeptumStatus (*fail)(const SeptumFormatHost *, SeptumStatus status, const char *message);
    /* In `read`: takes the next rows over, and releases both structs even if it fails. */
    SeptumStatus (*rows)(const SeptumFormatHost *, struct ArrowSchema *schema, struct ArrowArray *array);
    /* In `write`: takes the next bytes of the file. */
    SeptumStatus (*bytes)(const SeptumFormatHost *, const void *bytes, size_t size_bytes);
};

typedef struct SeptumFormat {
    size_t size;
    /* What `--format` takes, and the extension that is written. */
    const char *name;
    /* More extensions that stand for it, in lower case, and then NULL. It may be NULL. */
    const char *const *other_extensions;
    /* Handed to `recognises`, `open` and `write`. */
    const void *data;
    /* Not 0 if `recognises` knows each of its files. Otherwise they also go by their extension. */
    uint32_t has_signature;
    /* Not 0 if it stores every value as text. */
    uint32_t is_text;

    /* Not 0 if a file that starts so is of this format. It may be NULL. */
    uint32_t (*recognises)(const void *data, const uint8_t *start, size_t size_bytes);
    /* Finds the columns. The bytes last until `close`, and the rows must not point into them. septum
     * releases the schema, and stops `read` once the rows have over `max_size_bytes`. */
    SeptumStatus (*open)(const void *data, const uint8_t *bytes, size_t size_bytes,
                         uint64_t max_size_bytes, const SeptumFormatHost *host, SeptumReader **reader,
                         struct ArrowSchema *schema);
    /* Hands all rows to `host`, with the columns at these positions, which ascend. If there are none,
     * the array must still have its length. */
    SeptumStatus (*read)(SeptumReader *reader, const size_t *columns, size_t count,
                         const SeptumFormatHost *host);
    /* It may be NULL. */
    void (*close)(SeptumReader *reader);
    /* Hands a table's bytes to `host`. septum releases the array afterwards, unless it was moved. It is
     * NULL for a format that is only read. */
    SeptumStatus (*write)(const void *data, const struct ArrowSchema *schema, struct ArrowArray *array,
                          const SeptumFormatHost *host);
} SeptumFormat;

#ifdef __cplusplus
}
#endif
#endif
