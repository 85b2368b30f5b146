/* A backend that runs each command at once, on the caller's thread. The variable FAULT makes it fail. */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "septum_backend.h"

#define MAX_WORDS 128

struct SeptumDevice { int unused; };
struct SeptumStream { int unused; };
struct SeptumStreamEvent { int unused; };

static SeptumDevice the_device;
static SeptumStream the_stream;
static SeptumStreamEvent the_event;
static _Thread_local const char *message = "";

static const char *error(void) { return message; }

static SeptumStatus fail_if(const char *fault, SeptumStatus status, const char *why) {
    const char *wanted = getenv("FAULT");
    if (!wanted || strcmp(wanted, fault)) return SEPTUM_OK;
    message = why;
    return status;
}

static SeptumStatus add(const SeptumOutput *output, const char *text) {
    output->add(output->host, text, strlen(text));
    return SEPTUM_OK;
}

static SeptumStatus devices(const void *data, const char *settings, const SeptumDeviceList *list) {
    SeptumDeviceInfo info = {.size = sizeof info, .name = data, .memory_bytes = 1 << 30, .is_accelerator = 1};
    if (strstr(settings, "\"colour\":\"red\"")) info.details = "painted red";
    list->add(list->host, &info);
    return SEPTUM_OK;
}

static SeptumStatus open_device(const void *data, size_t index, const char *settings, SeptumDevice **device) {
    *device = &the_device;
    return fail_if("open", SEPTUM_FAILED, "the cable is loose");
}

static void close_device(SeptumDevice *device) {}

static SeptumStatus allocate(SeptumDevice *device, uint32_t space, size_t size_bytes, uint64_t *handle) {
    SEPTUM_TRY(fail_if("memory", SEPTUM_BACKEND_OUT_OF_MEMORY, "others have all its memory"));
    *handle = (uint64_t)aligned_alloc(256, (size_bytes + 255) / 256 * 256);
    return SEPTUM_OK;
}

static void free_memory(SeptumDevice *device, uint32_t space, uint64_t handle, size_t size_bytes) {
    free((void *)handle);
}

static SeptumStatus describe_compiler(SeptumDevice *device, SeptumCompilerInfo *info) {
    info->target = "baseline";
    return SEPTUM_OK;
}

static SeptumStatus arch(SeptumDevice *device, const SeptumOutput *name) { return add(name, "any"); }

static SeptumStatus flags(SeptumDevice *device, uint32_t maths, const SeptumOutput *list) {
    SEPTUM_TRY(fail_if("maths", SEPTUM_BACKEND_UNSUPPORTED, "it flushes denormals"));
    return add(list, "-ffp-contract=off");
}

static SeptumStatus identity(SeptumDevice *device, const SeptumOutput *output) {
    SEPTUM_TRY(fail_if("compiler", SEPTUM_BACKEND_UNAVAILABLE, "its compiler is missing"));
    return add(output, "cc");
}

static SeptumStatus compile(SeptumDevice *device, const SeptumCompileJob *job, const SeptumOutput *code) {
    char line[256];
    snprintf(line, sizeof line, "cc -x c - -w -O1 -shared -fPIC %s -o compiled.bin", job->flags[0]);
    FILE *compiler = popen(line, "w");
    fputs(job->text, compiler);
    if (pclose(compiler)) return SEPTUM_BACKEND_NOT_COMPILED;

    FILE *file = fopen("compiled.bin", "rb");
    for (size_t size; (size = fread(line, 1, sizeof line, file));) code->add(code->host, line, size);
    fclose(file);
    return SEPTUM_OK;
}

static SeptumStatus link_code(SeptumDevice *device, const void *code, size_t size_bytes,
                              const char *const *flags, const char *const *symbols,
                              SeptumLoadedKernel *kernels) {
    char path[] = "./loaded-XXXXXX";
    int file = mkstemp(path);
    if (write(file, code, size_bytes) != (ssize_t)size_bytes) return SEPTUM_FAILED;
    close(file);
    void *library = dlopen(path, RTLD_NOW);
    for (size_t k = 0; symbols[k]; k++) {
        kernels[k].kernel = (uint64_t)dlsym(library, symbols[k]);
        kernels[k].max_block_size = 1024;
    }
    return SEPTUM_OK;
}

static SeptumStatus create_stream(SeptumDevice *device, SeptumStream **stream) {
    *stream = &the_stream;
    return SEPTUM_OK;
}

static void free_stream(SeptumStream *stream) {}

static char *address_of(SeptumRegion region) { return (char *)region.handle + region.offset_bytes; }

static SeptumStatus submit(SeptumStream *stream, const SeptumCommand *command) {
    if (command->kind == SEPTUM_COPY) {
        memcpy(address_of(command->to), address_of(command->from), command->size_bytes);
    } else if (command->kind == SEPTUM_FILL) {
        for (size_t at = 0; at < command->size_bytes; at += command->width_bytes) {
            memcpy(address_of(command->to) + at, &command->bits, command->width_bytes);
        }
    } else {
        uint64_t words[MAX_WORDS];
        memcpy(words, command->words, command->word_count * sizeof *words);
        for (size_t k = 0; k < command->binding_count; k++) {
            words[command->bindings[k].word] += command->bindings[k].handle;
        }
        ((void (*)(const uint64_t *, uint32_t, uint32_t))command->kernel)(words, 0, command->blocks);
    }
    return SEPTUM_OK;
}

static SeptumStatus run_now(SeptumCall call) {
    call.finish(call.data, 1);
    return SEPTUM_OK;
}

static SeptumStatus call(SeptumStream *stream, SeptumCall call) { return run_now(call); }

static SeptumStatus hold(SeptumStream *stream, SeptumCall *release) {
    message = "it cannot hold a stream";
    return SEPTUM_BACKEND_UNSUPPORTED;
}

static SeptumStatus record(SeptumStream *stream, uint32_t is_timed, SeptumStreamEvent **event) {
    *event = &the_event;
    return SEPTUM_OK;
}

static SeptumStatus wait_for(SeptumStream *stream, SeptumStreamEvent *event) { return SEPTUM_OK; }

static void free_event(SeptumStreamEvent *event) {}

static SeptumStatus is_complete(SeptumStreamEvent *event, uint32_t *answer) {
    *answer = 1;
    return SEPTUM_OK;
}

static SeptumStatus synchronize_event(SeptumStreamEvent *event) { return SEPTUM_OK; }

static SeptumStatus when_complete(SeptumStreamEvent *event, SeptumCall wake) { return run_now(wake); }

static SeptumStatus elapsed(SeptumStreamEvent *start, SeptumStreamEvent *end, uint64_t *nanoseconds) {
    *nanoseconds = 1000;
    return SEPTUM_OK;
}

const SeptumPlugin *septum_plugin(uint32_t host_version) {
    static SeptumBackend backend = {
        .size = sizeof backend,
        .name = NAME,
        .data = "a toy",
        .is_automatic = 1,
        .error = error,
        .devices = devices,
        .open = open_device,
        .close = close_device,
        .allocate = allocate,
        .free = free_memory,
        .describe_compiler = describe_compiler,
        .arch = arch,
        .flags = flags,
        .identity = identity,
        .compile = compile,
        .link = link_code,
        .create_stream = create_stream,
        .free_stream = free_stream,
        .submit = submit,
        .call = call,
        .hold = hold,
        .record = record,
        .wait = wait_for,
        .free_event = free_event,
        .is_complete = is_complete,
        .synchronize_event = synchronize_event,
        .when_complete = when_complete,
        .elapsed = elapsed,
    };
    if (fail_if("incomplete", SEPTUM_FAILED, "")) backend.record = NULL;

    static const SeptumBackend *const backends[] = {&backend, NULL};
    static const SeptumPlugin plugin = {
        .version = SEPTUM_PLUGIN_VERSION, .size = sizeof plugin, .name = "toy", .backends = backends};
    return &plugin;
}
