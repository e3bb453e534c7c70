#include "common/job.h"

#include "common/error.h"

#define MAX_NUMBER 999999999999
#define MAX_TEXT 4096

/* The year 9000, which can still be printed. */
#define MAX_TIME_US (G_GINT64_CONSTANT(221845392000) * G_USEC_PER_SEC)

const char *
ws_job_state_name(WsJobState state)
{
    static const char *const names[WS_JOB_STATE_COUNT] = {
        [WS_JOB_RUNNING] = "running", [WS_JOB_EXITED] = "exited", [WS_JOB_LOST] = "lost"};
    return names[state];
}

WsJob *
ws_job_copy(const WsJob *job)
{
    WsJob *copy = g_memdup2(job, sizeof *job);
    copy->id = g_strdup(job->id);
    copy->command = g_strdup(job->command);
    copy->mark = g_strdup(job->mark);
    copy->memo = job->memo != NULL ? g_variant_ref(job->memo) : NULL;
    return copy;
}

void
ws_job_free(WsJob *job)
{
    g_free(job->id);
    g_free(job->command);
    g_free(job->mark);
    g_clear_pointer(&job->memo, g_variant_unref);
    g_free(job);
}

guint64
ws_job_number(const char *id)
{
    guint64 number = 0;
    return *id != '0' && g_ascii_string_to_unsigned(id, 10, 1, MAX_NUMBER, &number, NULL) ? number
                                                                                          : 0;
}

GVariant *
ws_job_encode(const WsJob *job)
{
    GVariantDict dict;
    g_variant_dict_init(&dict, NULL);
    g_variant_dict_insert(&dict, "id", "s", job->id);
    g_variant_dict_insert(&dict, "command", "s", job->command);
    if (job->mark != NULL)
        g_variant_dict_insert(&dict, "mark", "s", job->mark);
    g_variant_dict_insert(&dict, "has_terminal", "b", job->has_terminal);
    g_variant_dict_insert(&dict, "state", "u", job->state);
    g_variant_dict_insert_value(&dict, "ending", ws_exit_encode(&job->ending));
    g_variant_dict_insert(&dict, "times_us", "(xx)", job->started_us, job->ended_us);
    g_variant_dict_insert(&dict, "event_id", "x", job->event_id);
    g_variant_dict_insert(&dict, "size", "t", job->size);
    g_variant_dict_insert(&dict, "pid", "u", job->pid);
    return g_variant_dict_end(&dict);
}

static gboolean
is_text(const char *text)
{
    return text != NULL && strlen(text) <= MAX_TEXT;
}

static gboolean
is_sound(const WsJob *job)
{
    return job->id != NULL &&
           (ws_job_number(job->id) != 0 || g_str_equal(job->id, WS_JOB_SETUP) ||
            g_str_equal(job->id, WS_JOB_ENTRYPOINT)) &&
           is_text(job->command) && (job->mark == NULL || is_text(job->mark)) &&
           job->state < WS_JOB_STATE_COUNT && job->size <= WS_MAX_OFFSET &&
           (guint64)job->started_us < MAX_TIME_US && (guint64)job->ended_us < MAX_TIME_US;
}

WsJob *
ws_job_decode(GVariant *value, GError **error)
{
    g_autoptr(WsJob) job = g_new0(WsJob, 1);
    g_variant_lookup(value, "id", "s", &job->id);
    g_variant_lookup(value, "command", "s", &job->command);
    g_variant_lookup(value, "mark", "s", &job->mark);
    g_variant_lookup(value, "has_terminal", "b", &job->has_terminal);
    g_variant_lookup(value, "state", "u", &job->state);
    g_variant_lookup(value, "times_us", "(xx)", &job->started_us, &job->ended_us);
    g_variant_lookup(value, "event_id", "x", &job->event_id);
    g_variant_lookup(value, "size", "t", &job->size);
    g_variant_lookup(value, "pid", "u", &job->pid);
    g_autoptr(GVariant) ending =
        g_variant_lookup_value(value, "ending", ws_message_type(WS_MESSAGE_EXITED));
    if (ending == NULL || !is_sound(job))
        return ws_fail_null(error, WS_ERROR_CORRUPT, "the record of a job is malformed");
    job->ending = ws_exit_decode(ending);
    return g_steal_pointer(&job);
}

GVariant *
ws_job_report_encode(const WsJob *job, const WsOutput *output)
{
    return g_variant_new(
        "(@a{sv}t@ay@a(uu))", ws_job_encode(job), output->offset,
        g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, output->bytes->data, output->bytes->len, 1),
        g_variant_new_fixed_array(G_VARIANT_TYPE("(uu)"), output->stretches->data,
                                  output->stretches->len, sizeof(WsStretch)));
}

static gboolean
is_divided(const WsOutput *output)
{
    guint64 covered = 0;
    for (guint i = 0; i < output->stretches->len; i++) {
        const WsStretch *each = &g_array_index(output->stretches, WsStretch, i);
        if (each->lane != WS_LANE_STDOUT && each->lane != WS_LANE_STDERR)
            return FALSE;
        covered += each->size;
    }
    return covered == output->bytes->len;
}

WsJob *
ws_job_report_decode(GVariant *value, WsOutput *out_output, GError **error)
{
    g_autoptr(GVariant) record = NULL;
    g_autoptr(GVariant) bytes = NULL;
    g_autoptr(GVariant) stretches = NULL;
    *out_output = ws_output_at(0);
    g_variant_get(value, "(@a{sv}t@ay@a(uu))", &record, &out_output->offset, &bytes, &stretches);
    gsize count = 0;
    gconstpointer items = g_variant_get_fixed_array(bytes, &count, 1);
    g_byte_array_append(out_output->bytes, items, count);
    items = g_variant_get_fixed_array(stretches, &count, sizeof(WsStretch));
    g_array_append_vals(out_output->stretches, items, count);

    g_autoptr(WsJob) job = ws_job_decode(record, error);
    if (job != NULL && (!is_divided(out_output) || out_output->offset > job->size ||
                        out_output->bytes->len > job->size - out_output->offset))
        return ws_fail_null(error, WS_ERROR_CORRUPT, "the output of a job is malformed");
    return g_steal_pointer(&job);
}
