#include "workspaced/api/e2b/process.h"

#include "common/error.h"
#include "workspaced/core/jobs.h"

#define MEMO_TYPE G_VARIANT_TYPE("(aayaayayayb)")
#define MEMO_FORMAT "(^aay^aay^ay^ayb)"
#define MAX_MEMO (64 * 1024)
#define MAX_WORD 1000

void
ws_e2b_process_clear(WsE2bProcess *process)
{
    g_strfreev(process->argv);
    g_strfreev(process->env);
    g_free(process->folder);
    g_free(process->tag);
}

static GVariant *
encode(const WsE2bProcess *process)
{
    return g_variant_ref_sink(g_variant_new(MEMO_FORMAT, process->argv, process->env,
                                            process->folder, process->tag, process->has_input));
}

/* The daemon holds the memo of every job that is kept. */
GVariant *
ws_e2b_process_to_memo(const WsE2bProcess *process)
{
    g_autoptr(GVariant) whole = encode(process);
    if (g_variant_get_size(whole) <= MAX_MEMO)
        return g_steal_pointer(&whole);
    g_autofree char *program = g_strndup(process->argv[0], MAX_WORD);
    g_autofree char *tag = g_strndup(process->tag, MAX_WORD);
    return encode(
        &(WsE2bProcess){(char *[]){program, NULL}, (char *[]){NULL}, "", tag, process->has_input});
}

WsE2bProcess
ws_e2b_process_of(const WsJob *job)
{
    WsE2bProcess process = {.has_input = TRUE};
    if (job->memo != NULL && g_variant_is_of_type(job->memo, MEMO_TYPE)) {
        g_variant_get(job->memo, MEMO_FORMAT, &process.argv, &process.env, &process.folder,
                      &process.tag, &process.has_input);
        return process;
    }
    if (!g_shell_parse_argv(job->command, NULL, &process.argv, NULL))
        process.argv = g_strdupv((char *[]){job->command, NULL});
    process.env = g_new0(char *, 1);
    process.folder = g_strdup("");
    process.tag = g_strdup("");
    return process;
}

gboolean
ws_e2b_process_is_listed(const WsJob *job)
{
    return job->state == WS_JOB_RUNNING && job->pid != 0 && ws_job_number(job->id) != 0;
}

static gboolean
has_tag(const WsJob *job, const char *tag)
{
    g_auto(WsE2bProcess) process = ws_e2b_process_of(job);
    return *tag != '\0' && g_str_equal(process.tag, tag);
}

WsJob *
ws_e2b_process_select(const WsE2bCall *call, WsJsonReader *request, GError **error)
{
    g_auto(WsJsonReader) selector = ws_e2b_read_object(request, "process");
    guint32 pid = ws_json_read_int(&selector, "pid", 0, G_MAXUINT32, 0);
    g_autofree char *tag = ws_json_read_string(&selector, "tag");
    g_autoptr(GPtrArray) jobs =
        ws_json_reader_finish(request, error) && ws_json_reader_finish(&selector, error)
            ? ws_job_list(&call->task, call->name, error)
            : NULL;
    if (jobs == NULL)
        return NULL;
    for (guint i = jobs->len; i-- > 0;) {
        const WsJob *job = jobs->pdata[i];
        if (ws_e2b_process_is_listed(job) && (tag != NULL ? has_tag(job, tag) : job->pid == pid))
            return ws_job_copy(job);
    }
    return tag != NULL
               ? ws_fail_null(error, WS_ERROR_NOT_FOUND, "no command with the tag %.100s runs", tag)
               : ws_fail_null(error, WS_ERROR_NOT_FOUND, "no command with the pid %u runs", pid);
}
