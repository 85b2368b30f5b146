// Runs septum's workflows from a program in C. Link with -lseptum_host.
//
// A call gives 0, or a status whose message septum_last_error has for the calling thread. A NULL where
// something is needed is such a failure, and freeing NULL does nothing. Strings are UTF-8, end in a NUL,
// and are not kept. One thread at a time may change an event or conditions.
//
// This file is generated from the crate septum-host.

#ifndef SEPTUM_HOST_H
#define SEPTUM_HOST_H

#include <stddef.h>
#include <stdint.h>

// septum_plugin.h has the same two types, so that one file can include both.
#ifndef SEPTUM_COMMON_TYPES
#define SEPTUM_COMMON_TYPES

// What a call gives. SEPTUM_BAD_PARAMETER is for a wrong call, parameter, configuration or workflow, and
// SEPTUM_BAD_INPUT for an event's values or conditions that cannot be used.
typedef int32_t SeptumStatus;
enum { SEPTUM_OK, SEPTUM_BAD_PARAMETER, SEPTUM_BAD_INPUT, SEPTUM_FAILED };

// The type of a column's numbers.
typedef uint64_t SeptumType;
enum {
    SEPTUM_I8, SEPTUM_U8, SEPTUM_I16, SEPTUM_U16, SEPTUM_I32, SEPTUM_U32, SEPTUM_I64, SEPTUM_U64,
    SEPTUM_F32, SEPTUM_F64
};

#endif

// Further statuses. After any but the last, the engine can run other events.
enum { SEPTUM_OUT_OF_MEMORY = 4, SEPTUM_UNAVAILABLE, SEPTUM_DEVICE_LOST };

// The structs of Arrow's C data interface.
struct ArrowArray;
struct ArrowSchema;

// A table of constants that many events share. It is uploaded once for each device, and what stages
// derive from it is kept with it.
typedef struct SeptumConditions SeptumConditions;

// A workflow on a device. Any number of threads may use it at once.
typedef struct SeptumEngine SeptumEngine;

// The tables, conditions and parameters of one run. It belongs to no engine, and can be changed and
// run again: a column, a parameter or conditions replace those of the same name.
typedef struct SeptumEvent SeptumEvent;

// The output tables of a run. It needs neither the event nor the engine, and any number of threads may
// read it at once. All pointers that it gives live as long as it does.
typedef struct SeptumResult SeptumResult;

// Is told how a submitted run has ended. With the status 0 it owns `result`. Otherwise `result` is
// NULL, and `septum_last_error` has the message.
//
// It is called on one of septum's threads, which starts no other run meanwhile. It may call septum,
// and must not throw.
typedef void (*SeptumCallback)(void *user, SeptumStatus status, struct SeptumResult *result);

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// Sets a column of `table` for each field of a struct array, such as an exported record batch. Numbers
// are not copied.
//
// septum takes `array` over, even if it fails, and releases it when it no longer needs it. `schema`
// stays the caller's.
SeptumStatus septum_event_arrow(struct SeptumEvent *event,
                                const char *table,
                                const struct ArrowSchema *schema,
                                struct ArrowArray *array);

// Like `septum_event_arrow`, for the columns of conditions.
SeptumStatus septum_conditions_arrow(struct SeptumConditions *conditions,
                                     const struct ArrowSchema *schema,
                                     struct ArrowArray *array);

// Exports a table as a struct array, which may outlive the result. The caller releases `schema` and
// `array`.
SeptumStatus septum_result_arrow(const struct SeptumResult *result,
                                 const char *table,
                                 struct ArrowSchema *schema,
                                 struct ArrowArray *array);

// Makes conditions with no columns.
SeptumStatus septum_conditions_new(struct SeptumConditions **conditions);

// Makes conditions of a table file, in any format that septum reads.
SeptumStatus septum_conditions_open(const char *path, struct SeptumConditions **conditions);

// Sets a column to a copy of `rows` numbers. That is possible until an event is given the
// conditions.
SeptumStatus septum_conditions_column(struct SeptumConditions *conditions,
                                      const char *name,
                                      SeptumType type,
                                      const void *values,
                                      size_t rows);

// Gives up the handle. Events and runs that have the conditions keep them as long as they need.
void septum_conditions_free(struct SeptumConditions *conditions);

// Opens a device, and makes an engine on it.
//
// `workflow` is a built-in workflow's name, or a file's path. `config` is a configuration as TOML, or
// NULL. It goes on top of `SEPTUM_CONFIG` and the other `SEPTUM_*` variables.
SeptumStatus septum_engine_open(const char *workflow,
                                const char *config,
                                struct SeptumEngine **engine);

// The name of the backend that the engine has opened, such as "cuda". It lives as long as the engine.
const char *septum_engine_backend(const struct SeptumEngine *engine);

// Gives a `cudaStream_t` or a `cl_command_queue` of the engine's device for the caller's own work. It
// lives as long as the engine. On OpenCL, its context is the one in which to make buffers and queues.
SeptumStatus septum_engine_stream(const struct SeptumEngine *engine,
                                  uint64_t *stream);

// Runs an event, and waits for its result.
SeptumStatus septum_run(const struct SeptumEngine *engine,
                        const struct SeptumEvent *event,
                        struct SeptumResult **result);

// Queues a run of the event as it is now, and returns at once. Runs start in order, and the
// configuration's `in_flight` are at work at once. If this gives 0, `callback` is called exactly once.
SeptumStatus septum_submit(const struct SeptumEngine *engine,
                           const struct SeptumEvent *event,
                           SeptumCallback callback,
                           void *user);

// Waits for the callbacks of the runs that were submitted, unless it is called from a callback, and
// frees the engine. Its results stay valid.
void septum_engine_free(struct SeptumEngine *engine);

// Makes an event with no columns.
SeptumStatus septum_event_new(struct SeptumEvent **event);

// Sets a column of `table`, which is "input" or a side table of the workflow.
//
// The `rows` numbers are borrowed, not copied. They must stay as they are from the start of a run
// until `septum_run` returns, or the callback is called.
SeptumStatus septum_event_column(struct SeptumEvent *event,
                                 const char *table,
                                 const char *name,
                                 SeptumType type,
                                 const void *values,
                                 size_t rows);

// Like `septum_event_column`, for numbers in the memory of the engine's device. `handle` is a device
// pointer on CUDA, a `cl_mem` on OpenCL, and an address on the CPU device.
SeptumStatus septum_event_device_column(struct SeptumEvent *event,
                                        const char *table,
                                        const char *name,
                                        SeptumType type,
                                        uint64_t handle,
                                        size_t offset_bytes,
                                        size_t rows);

// Binds the side table `table` to `conditions`, in place of the workflow's file.
SeptumStatus septum_event_conditions(struct SeptumEvent *event,
                                     const char *table,
                                     const struct SeptumConditions *conditions);

// Sets a parameter of the workflow, as `-p NAME=VALUE` does.
SeptumStatus septum_event_parameter(struct SeptumEvent *event, const char *name, const char *value);

// Makes a run read its columns only after the work that is on `stream` when the run is started.
// `stream` is a `cudaStream_t` of the primary context or an in-order `cl_command_queue`, and must
// outlive the run.
SeptumStatus septum_event_stream(struct SeptumEvent *event, uint64_t stream);

// Makes a run leave its outputs on the device, for `septum_result_device_column`.
SeptumStatus septum_event_outputs_on_device(struct SeptumEvent *event);

// Frees the event. Runs of it that were submitted go on.
void septum_event_free(struct SeptumEvent *event);

// Gives the numbers of a column on the host, and how many there are. `type` must be the column's own.
SeptumStatus septum_result_column(const struct SeptumResult *result,
                                  const char *table,
                                  const char *name,
                                  SeptumType type,
                                  const void **values,
                                  size_t *rows);

// Like `septum_result_column`, in the memory of the engine's device. On OpenCL `handle` is a `cl_mem`
// with the numbers from `offset_bytes` on. So it is with a library's backend, which has handles of its
// own. Elsewhere it is their address, and `offset_bytes` is 0.
//
// The numbers are complete, so any stream may read them. That work must end before the result is
// freed. Without `septum_event_outputs_on_device` they are uploaded first.
SeptumStatus septum_result_device_column(const struct SeptumResult *result,
                                         const char *table,
                                         const char *name,
                                         SeptumType type,
                                         uint64_t *handle,
                                         size_t *offset_bytes,
                                         size_t *rows);

// Gives the type of a column's numbers.
SeptumStatus septum_result_column_type(const struct SeptumResult *result,
                                       const char *table,
                                       const char *name,
                                       SeptumType *type);

// Gives the number of a table's rows.
SeptumStatus septum_result_rows(const struct SeptumResult *result, const char *table, size_t *rows);

// The name of the table at `index`, or NULL past the last.
const char *septum_result_table_name(const struct SeptumResult *result, size_t index);

// The name of the column at `index` in the table at `table_index`, or NULL past the last.
const char *septum_result_column_name(const struct SeptumResult *result,
                                      size_t table_index,
                                      size_t index);

// Frees the result.
void septum_result_free(struct SeptumResult *result);

// The message of this thread's last failure, or "" if there was none. It is valid until this
// thread's next failure.
const char *septum_last_error(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* SEPTUM_HOST_H */
