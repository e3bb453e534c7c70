/* The two files of a job in a book's folder (docs/storage-format.md). */
#pragma once
#include "common/job.h"

/* The WsJobs in @folder, in no order. A record that cannot be read is removed with its output. */
GPtrArray *ws_job_files_load(const char *folder);

/* Replaces the record atomically. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_job_files_save(const char *folder, const WsJob *job, GError **error);

/* Makes the ring if there is none. The caller clears @out_ring even after a failure. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_job_files_open_ring(const char *folder, const char *id, WsRing *out_ring,
                                GError **error);

void ws_job_files_remove(const char *folder, const char *id);
