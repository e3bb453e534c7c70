#include "workspaced/core/job-files.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"

#define RECORD ".job"
#define RING ".out"
#define MEMO_KEY "memo"

static char *
path_of(const char *folder, const char *id, const char *suffix)
{
    return g_strconcat(folder, "/", id, suffix, NULL);
}

static WsJob *
load(const char *folder, const char *id)
{
    g_autofree char *path = path_of(folder, id, RECORD);
    g_autofree char *text = NULL;
    g_autoptr(GVariant) value =
        g_file_get_contents(path, &text, NULL, NULL)
            ? g_variant_parse(G_VARIANT_TYPE_VARDICT, text, NULL, NULL, NULL)
            : NULL;
    g_autoptr(WsJob) job = value != NULL ? ws_job_decode(value, NULL) : NULL;
    if (job == NULL || !g_str_equal(job->id, id))
        return NULL;
    job->memo = g_variant_lookup_value(value, MEMO_KEY, NULL);
    g_auto(WsRing) ring = {.fd = -1};
    job->size = ws_job_files_open_ring(folder, id, &ring, NULL) ? ring.end : 0;
    return g_steal_pointer(&job);
}

GPtrArray *
ws_job_files_load(const char *folder)
{
    GPtrArray *jobs = g_ptr_array_new_with_free_func((GDestroyNotify)ws_job_free);
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    for (const char *name; listing != NULL && (name = g_dir_read_name(listing)) != NULL;) {
        if (!g_str_has_suffix(name, RECORD))
            continue;
        g_autofree char *id = g_strndup(name, strlen(name) - strlen(RECORD));
        WsJob *job = load(folder, id);
        if (job != NULL)
            g_ptr_array_add(jobs, job);
        else
            ws_job_files_remove(folder, id);
    }
    return jobs;
}

gboolean
ws_job_files_save(const char *folder, const WsJob *job, GError **error)
{
    if (!ws_make_folder(folder, error))
        return FALSE;
    g_autoptr(GVariant) known_to_guest = g_variant_ref_sink(ws_job_encode(job));
    g_autoptr(GVariantDict) dict = g_variant_dict_new(known_to_guest);
    if (job->memo != NULL)
        g_variant_dict_insert_value(dict, MEMO_KEY, job->memo);
    g_autoptr(GVariant) value = g_variant_ref_sink(g_variant_dict_end(dict));
    g_autofree char *text = g_variant_print(value, TRUE);
    g_autofree char *draft = path_of(folder, "draft", "");
    g_autofree char *path = path_of(folder, job->id, RECORD);
    ws_autofd int fd = open(draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    return (fd >= 0 && ws_fd_write_all(fd, text, strlen(text)) && rename(draft, path) == 0) ||
           ws_fail_errno(error, "cannot record job %s", job->id);
}

gboolean
ws_job_files_open_ring(const char *folder, const char *id, WsRing *out_ring, GError **error)
{
    g_autofree char *path = path_of(folder, id, RING);
    int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    *out_ring = fd >= 0 ? ws_ring_open(fd) : (WsRing){.fd = -1};
    return fd >= 0 || ws_fail_errno(error, "cannot open the output of job %s", id);
}

/* In this order, no output is ever left that no record names. */
void
ws_job_files_remove(const char *folder, const char *id)
{
    g_autofree char *ring = path_of(folder, id, RING);
    g_autofree char *record = path_of(folder, id, RECORD);
    unlink(ring);
    unlink(record);
}
