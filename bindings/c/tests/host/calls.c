/* The C interface, called rightly and wrongly. The argument is scale.toml. */
#include <pthread.h>
#include <septum_host.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) check((call) == SEPTUM_OK, #call, __LINE__)
#define FAILS(call, status, words) \
    check((call) == (status) && strstr(septum_last_error(), words), #call, __LINE__)
#define REFUSED(call, words) FAILS(call, SEPTUM_BAD_PARAMETER, words)

enum { THREADS = 4, RUNS = 200 };

static const int32_t CHANNELS[] = {9, 7, 9};
static const float ADC[] = {1, 2, 3};
static const int32_t GAIN_CHANNELS[] = {7, 9};

static const char *workflow;

static void check(int holds, const char *text, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: %s\nthe last error: %s\n", line, text, septum_last_error());
    exit(1);
}

static SeptumEngine *open_engine(void) {
    SeptumEngine *engine;
    OK(septum_engine_open(workflow, "threads = 2", &engine));
    return engine;
}

/* The gain is `gain` for channel 7, and twice that for 9. */
static SeptumEvent *make_event(float gain) {
    float gains[] = {gain, 2 * gain};
    SeptumConditions *conditions;
    OK(septum_conditions_new(&conditions));
    OK(septum_conditions_column(conditions, "channel", SEPTUM_I32, GAIN_CHANNELS, 2));
    OK(septum_conditions_column(conditions, "gain", SEPTUM_F32, gains, 2));
    memset(gains, 0, sizeof gains);

    SeptumEvent *event;
    OK(septum_event_new(&event));
    OK(septum_event_column(event, "input", "channel", SEPTUM_I32, CHANNELS, 3));
    OK(septum_event_column(event, "input", "adc", SEPTUM_F32, ADC, 3));
    OK(septum_event_conditions(event, "gains", conditions));
    septum_conditions_free(conditions);
    return event;
}

static void check_charges(const SeptumResult *result, float gain, float offset) {
    const void *values;
    size_t rows;
    OK(septum_result_column(result, "digis", "charge", SEPTUM_F32, &values, &rows));
    const float expected[] = {2 * gain + offset, 2 * gain + offset, 6 * gain + offset};
    CHECK(rows == 3 && memcmp(values, expected, sizeof expected) == 0);
}

static void a_built_in_workflow_runs(void) {
    const float x[] = {0.5f, 1.5f, -20, 9, 9.5f};
    const float y[] = {0.25f, 0.25f, 7, 9, 9};
    const float weight[] = {2, 1.5f, 1, 3.5f, 1};
    const int32_t expected[] = {0, 0, -1, 1, 1};

    SeptumEngine *engine;
    SeptumEvent *event;
    SeptumResult *result;
    OK(septum_engine_open("clue", NULL, &engine));
    CHECK(strcmp(septum_engine_backend(engine), "cpu") == 0);
    OK(septum_event_new(&event));
    OK(septum_event_column(event, "input", "x", SEPTUM_F32, x, 5));
    OK(septum_event_column(event, "input", "y", SEPTUM_F32, y, 5));
    OK(septum_event_column(event, "input", "weight", SEPTUM_F32, weight, 5));
    OK(septum_event_parameter(event, "dc", "1"));
    OK(septum_event_parameter(event, "rhoc", "2"));
    OK(septum_run(engine, event, &result));
    septum_event_free(event);
    septum_engine_free(engine);

    const void *ids;
    size_t rows;
    OK(septum_result_column(result, "points", "cluster_id", SEPTUM_I32, &ids, &rows));
    CHECK(rows == 5 && memcmp(ids, expected, sizeof expected) == 0);
    septum_result_free(result);
}

static void a_result_has_nothing_of_the_callers(SeptumEngine *engine) {
    int32_t channels[] = {9, 7, 9};
    float gains[] = {5, 10};
    SeptumEvent *event;
    SeptumResult *result;
    OK(septum_event_new(&event));
    OK(septum_event_column(event, "input", "channel", SEPTUM_I32, channels, 3));
    OK(septum_event_column(event, "input", "adc", SEPTUM_F32, ADC, 3));
    OK(septum_event_column(event, "gains", "channel", SEPTUM_I32, GAIN_CHANNELS, 2));
    OK(septum_event_column(event, "gains", "gain", SEPTUM_F32, gains, 2));
    OK(septum_run(engine, event, &result));

    /* A table of the event's own is read again for each run. */
    SeptumResult *second;
    gains[0] = 1;
    gains[1] = 2;
    OK(septum_run(engine, event, &second));
    check_charges(second, 1, 0);
    septum_result_free(second);

    const void *values;
    size_t rows;
    SeptumType type;
    memset(channels, 0, sizeof channels);
    check_charges(result, 5, 0);
    OK(septum_result_column(result, "digis", "channel", SEPTUM_I32, &values, &rows));
    CHECK(memcmp(values, CHANNELS, sizeof CHANNELS) == 0);

    CHECK(strcmp(septum_result_table_name(result, 0), "digis") == 0);
    CHECK(strcmp(septum_result_column_name(result, 0, 1), "charge") == 0);
    CHECK(!septum_result_table_name(result, 1) && !septum_result_column_name(result, 0, 2));
    OK(septum_result_column_type(result, "digis", "charge", &type));
    CHECK(type == SEPTUM_F32);
    septum_result_free(result);
    septum_event_free(event);
}

static void an_event_may_have_no_rows(SeptumEngine *engine) {
    SeptumEvent *event = make_event(1);
    SeptumResult *result;
    const void *values;
    size_t rows;
    OK(septum_event_column(event, "input", "channel", SEPTUM_I32, NULL, 0));
    OK(septum_event_column(event, "input", "adc", SEPTUM_F32, NULL, 0));
    OK(septum_run(engine, event, &result));
    OK(septum_result_column(result, "digis", "charge", SEPTUM_F32, &values, &rows));
    CHECK(rows == 0);
    septum_result_free(result);
    septum_event_free(event);
}

static void *run_many(void *engine) {
    CHECK(*septum_last_error() == 0);
    for (int run = 0; run < RUNS; run++) {
        SeptumEvent *event = make_event(run);
        SeptumResult *result;
        OK(septum_event_parameter(event, "offset", run % 2 ? "0.5" : "0"));
        OK(septum_run(engine, event, &result));
        check_charges(result, run, run % 2 ? 0.5f : 0);
        septum_result_free(result);
        septum_event_free(event);
    }
    return NULL;
}

static void threads_share_an_engine_but_not_their_errors(SeptumEngine *engine) {
    pthread_t threads[THREADS];
    REFUSED(septum_event_new(NULL), "`event` is NULL");
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_create(&threads[i], NULL, run_many, engine));
    for (int i = 0; i < THREADS; i++) CHECK(!pthread_join(threads[i], NULL));
}

typedef struct {
    /* Less than 0 if the run must fail. */
    float gain;
    int calls;
} Submission;

static void on_end(void *user, SeptumStatus status, SeptumResult *result) {
    Submission *submission = user;
    submission->calls++;
    if (submission->gain < 0) {
        FAILS(status, SEPTUM_BAD_INPUT, "`channel` is 8");
        CHECK(!result);
        return;
    }
    OK(status);
    check_charges(result, submission->gain, 0);
    septum_result_free(result);
}

static void each_callback_comes_once_and_before_the_engine_is_gone(void) {
    static const int32_t unknown_channels[] = {7, 8, 9};
    static Submission submissions[RUNS];
    SeptumEngine *engine = open_engine();
    for (int run = 0; run < RUNS; run++) {
        submissions[run].gain = run % 50 == 7 ? -1 : run;
        SeptumEvent *event = make_event(run);
        if (submissions[run].gain < 0) {
            OK(septum_event_column(event, "input", "channel", SEPTUM_I32, unknown_channels, 3));
        }
        OK(septum_submit(engine, event, on_end, &submissions[run]));
        septum_event_free(event);
    }
    septum_engine_free(engine);
    for (int run = 0; run < RUNS; run++) CHECK(submissions[run].calls == 1);
}

static void a_wrong_engine_is_refused(void) {
    SeptumEngine *engine = (SeptumEngine *)&engine;
    REFUSED(septum_engine_open("cleu", NULL, &engine), "`clue`");
    CHECK(!engine);
    REFUSED(septum_engine_open(NULL, NULL, &engine), "`workflow` is NULL");
    REFUSED(septum_engine_open("clue", NULL, NULL), "`engine` is NULL");
    REFUSED(septum_engine_open("clue", "thread = 2", &engine), "`threads`");
    REFUSED(septum_engine_open("clue", "\xff", &engine), "`config` is not UTF-8");
    REFUSED(septum_engine_open("clue", "placement.clue = 'cpo'", &engine), "no backend `cpo`");
}

static void a_wrong_event_is_refused(SeptumEngine *engine) {
    SeptumEvent *event;
    SeptumResult *result;
    const char *bytes = (const char *)ADC;
    OK(septum_event_new(&event));
    REFUSED(septum_run(engine, event, &result), "no columns in the table `input`");
    REFUSED(septum_run(NULL, event, &result), "`engine` is NULL");
    REFUSED(septum_run(engine, NULL, &result), "`event` is NULL");
    REFUSED(septum_run(engine, event, NULL), "`result` is NULL");
    REFUSED(septum_submit(engine, event, NULL, NULL), "`callback` is NULL");
    REFUSED(septum_event_column(event, "input", NULL, SEPTUM_F32, ADC, 3), "`name` is NULL");
    REFUSED(septum_event_column(event, "input", "adc", 10, ADC, 3), "10 is not a type");
    REFUSED(septum_event_column(event, "input", "adc", SEPTUM_F32, NULL, 3), "values are NULL");
    REFUSED(septum_event_column(event, "input", "adc", SEPTUM_F32, bytes + 1, 2), "not aligned");
    REFUSED(septum_event_column(event, "input", "adc", SEPTUM_F32, ADC, -1), "at most 4294967295");
    REFUSED(septum_event_device_column(event, "input", "adc", SEPTUM_F32, 0, 0, 3), "are NULL");

    OK(septum_event_column(event, "input", "channel", SEPTUM_I32, CHANNELS, 3));
    CHECK(septum_run(engine, event, &result) && strstr(septum_last_error(), "table `gains`"));
    septum_event_free(event);

    event = make_event(1);
    OK(septum_event_column(event, "input", "adc", SEPTUM_F32, ADC, 2));
    CHECK(septum_run(engine, event, &result) && strstr(septum_last_error(), "`adc` has 2 rows"));
    OK(septum_event_column(event, "input", "adc", SEPTUM_F32, ADC, 3));
    OK(septum_event_parameter(event, "ofset", "1"));
    REFUSED(septum_run(engine, event, &result), "`offset`");
    septum_event_free(event);

    event = make_event(1);
    OK(septum_event_column(event, "gain", "gain", SEPTUM_F32, ADC, 3));
    REFUSED(septum_run(engine, event, &result), "`gains`");
    OK(septum_event_column(event, "gains", "gain", SEPTUM_F32, ADC, 3));
    REFUSED(septum_run(engine, event, &result), "both columns and conditions");
    septum_event_free(event);

    event = make_event(1);
    OK(septum_event_stream(event, 1));
    CHECK(septum_run(engine, event, &result) && strstr(septum_last_error(), "stream"));
    CHECK(!result);
    septum_event_free(event);
}

static void wrong_conditions_are_refused(void) {
    SeptumConditions *conditions;
    CHECK(septum_conditions_open("none.csv", &conditions) && strstr(septum_last_error(), "none.csv"));

    SeptumEvent *event = make_event(1);
    OK(septum_conditions_new(&conditions));
    REFUSED(septum_event_conditions(event, "input", conditions), "cannot be the table `input`");
    OK(septum_event_conditions(event, "gains", conditions));
    REFUSED(septum_conditions_column(conditions, "gain", SEPTUM_F32, ADC, 3), "no longer change");
    septum_conditions_free(conditions);
    septum_event_free(event);
}

static void a_wrong_question_to_a_result_is_refused(SeptumEngine *engine) {
    SeptumEvent *event = make_event(1);
    SeptumResult *result;
    const void *values;
    size_t rows;
    OK(septum_run(engine, event, &result));
    REFUSED(septum_result_column(result, "digi", "charge", SEPTUM_F32, &values, &rows), "`digis`");
    REFUSED(septum_result_column(result, "digis", "charg", SEPTUM_F32, &values, &rows), "`charge`");
    REFUSED(septum_result_column(result, "digis", "charge", SEPTUM_F64, &values, &rows),
            "is f32, but was asked for as f64");
    REFUSED(septum_result_column(result, "digis", "charge", SEPTUM_F32, NULL, &rows), "`values`");
    REFUSED(septum_result_rows(NULL, "digis", &rows), "`result` is NULL");
    septum_result_free(result);
    septum_event_free(event);
}

int main(int argc, char **argv) {
    CHECK(argc == 2);
    workflow = argv[1];
    a_built_in_workflow_runs();
    a_wrong_engine_is_refused();
    wrong_conditions_are_refused();
    each_callback_comes_once_and_before_the_engine_is_gone();

    SeptumEngine *engine = open_engine();
    a_wrong_event_is_refused(engine);
    a_wrong_question_to_a_result_is_refused(engine);
    a_result_has_nothing_of_the_callers(engine);
    an_event_may_have_no_rows(engine);
    threads_share_an_engine_but_not_their_errors(engine);
    septum_engine_free(engine);

    septum_engine_free(NULL);
    septum_event_free(NULL);
    septum_conditions_free(NULL);
    septum_result_free(NULL);
    return 0;
}
