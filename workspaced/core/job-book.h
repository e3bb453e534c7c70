/* What the host keeps of one workspace's jobs: a record and a ring of output for each, in a folder.
 * It knows no guest. Any worker may use it. It is read at its first use, and never synced.
 *
 * Whoever writes a running job holds its lease. A job has one lease at a time, and what is done
 * with an earlier one has no effect: so a writer whose VM has gone can do no harm. */
#pragma once
#include <gio/gio.h>

#include "common/job.h"

/* In the state folder. It has a folder for each workspace's id. */
#define WS_JOBS_FOLDER "jobs"

/* Stands for the job with the highest number, or else for the set-up. */
#define WS_JOB_LATEST "latest"

typedef struct WsJobBook WsJobBook;
typedef guint64 WsLease; /* never 0; a later one is higher */

/* These two do not block. */
WsJobBook *ws_job_book_new(const char *folder);
void ws_job_book_free(WsJobBook *book);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsJobBook, ws_job_book_free)

/* Removes the folder, for good. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_job_book_destroy(WsJobBook *book, GError **error);

/* Adds @job as running and with no output, in the place of any with its id. If it has no id, it
 * gets the next number. Beyond WS_MAX_KEPT_JOBS, the one that ended first goes. 0 on failure. */
WsLease ws_job_book_add(WsJobBook *book, WsJob *job, GError **error);

/* A new lease of a job that is running; 0 if there is none such. */
WsLease ws_job_book_renew(WsJobBook *book, const char *id);

/* The lease of the job "setup", which keeps its output. It runs until ws_job_book_end() has been
 * called as often as this, and has the worst of those endings. */
WsLease ws_job_book_share_set_up(WsJobBook *book, GError **error);

/* Adds @output at its offset. If that leaves a gap, all before the gap is dropped. Both fail with
 * WS_ERROR_CANCELLED if the lease has lapsed. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_job_book_copy(WsJobBook *book, WsLease lease, const WsOutput *output, GError **error);
gboolean ws_job_book_append(WsJobBook *book, WsLease lease, WsLane lane, const char *text,
                            GError **error);

void ws_job_book_note_start(WsJobBook *book, WsLease lease, guint32 pid, gint64 event_id);
void ws_job_book_discard(WsJobBook *book, WsLease lease);

/* Takes the state, the ending and the time from @last. Before anyone can see the end, @announce is
 * called with the job, unless it is NULL; it must not use the book. */
typedef void (*WsJobFunc)(const WsJob *job, gpointer data);
void ws_job_book_end(WsJobBook *book, WsLease lease, const WsJob *last, WsJobFunc announce,
                     gpointer data);

/* Ends as lost each job of a guest whose lease is no later than @until. */
WsLease ws_job_book_last_lease(WsJobBook *book);
void ws_job_book_lose(WsJobBook *book, WsLease until, WsJobFunc announce, gpointer data);

/* Erases the output, command line and memo of each job that ran at any time after @after_us. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_job_book_purge(WsJobBook *book, gint64 after_us, GError **error);

/* While the book is known to be behind a guest, readers may wait for it to catch up. The first two
 * come in pairs. */
void ws_job_book_fall_behind(WsJobBook *book);
void ws_job_book_catch_up(WsJobBook *book);
gboolean ws_job_book_await_current(WsJobBook *book, guint timeout_ms, GCancellable *cancellable,
                                   GError **error);

/* Copies: of all WsJobs, those with a name first and then by number; and of one. */
GPtrArray *ws_job_book_list(WsJobBook *book);
WsJob *ws_job_book_find(WsJobBook *book, const char *id, GError **error);

/* Waits until the job has ended or is gone; or, unless @size is NULL, has another size. */
gboolean ws_job_book_await(WsJobBook *book, const char *id, const guint64 *size, gint64 deadline_us,
                           GCancellable *cancellable, GError **error);

/* As ws_ring_read() and ws_ring_find_tail(). Reading gives the job as it was at that moment. */
WsJob *ws_job_book_read(WsJobBook *book, const char *id, guint64 offset, WsOutput *out_output,
                        GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_job_book_find_tail(WsJobBook *book, const char *id, guint64 lines, guint64 *out_offset,
                               GError **error);
