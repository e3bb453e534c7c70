#include "workspaced/core/job-book.h"

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "workspaced/core/job-files.h"
#include "workspaced/threads.h"

#define SET_UP_COMMAND "(the build and the lifecycle commands)"
#define PURGED_COMMAND "(purged)"

typedef struct {
    WsJob *job;
    WsLease lease; /* 0 once it has ended, or if an earlier daemon had it */
    guint sharers; /* these two are of the set-up */
    gboolean was_cut_short;
} Page;

struct WsJobBook {
    WsMonitor monitor;
    char *folder;
    GPtrArray *pages; /* NULL until they are read */
    WsLease last_lease;
    guint lags;
    gboolean is_destroyed;
};

static void
page_free(gpointer data)
{
    g_autofree Page *page = data;
    ws_job_free(page->job);
}

WsJobBook *
ws_job_book_new(const char *folder)
{
    WsJobBook *book = g_new0(WsJobBook, 1);
    book->folder = g_strdup(folder);
    return book;
}

void
ws_job_book_free(WsJobBook *book)
{
    ws_monitor_clear(&book->monitor);
    g_clear_pointer(&book->pages, g_ptr_array_unref);
    g_free(book->folder);
    g_free(book);
}

static int
compare_pages(gconstpointer first, gconstpointer second)
{
    const char *ids[] = {(*(Page *const *)first)->job->id, (*(Page *const *)second)->job->id};
    guint64 numbers[] = {ws_job_number(ids[0]), ws_job_number(ids[1])};
    return numbers[0] == numbers[1] ? strcmp(ids[1], ids[0]) : numbers[0] < numbers[1] ? -1 : 1;
}

static Page *
insert(WsJobBook *book, const WsJob *job)
{
    Page *page = g_new0(Page, 1);
    page->job = ws_job_copy(job);
    g_ptr_array_add(book->pages, page);
    g_ptr_array_sort(book->pages, compare_pages);
    return page;
}

static void
save(const WsJobBook *book, const Page *page)
{
    g_autoptr(GError) error = NULL;
    if (!ws_job_files_save(book->folder, page->job, &error))
        g_warning("%s", error->message);
}

static gboolean
is_set_up(const Page *page)
{
    return g_str_equal(page->job->id, WS_JOB_SETUP);
}

static WsMonitorLock *
open_book(WsJobBook *book)
{
    WsMonitorLock *lock = ws_monitor_lock(&book->monitor);
    if (book->pages != NULL)
        return lock;
    book->pages = g_ptr_array_new_with_free_func(page_free);
    g_autoptr(GPtrArray) jobs = ws_job_files_load(book->folder);
    for (guint i = 0; i < jobs->len; i++) {
        Page *page = insert(book, jobs->pdata[i]);
        /* The daemon itself ran that one. */
        if (is_set_up(page) && page->job->state == WS_JOB_RUNNING) {
            page->job->state = WS_JOB_LOST;
            page->job->ended_us = g_get_real_time();
            save(book, page);
        }
    }
    return lock;
}

#define HOLD(book) G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = open_book(book)

static Page *
find(const WsJobBook *book, const char *id, GError **error)
{
    gboolean is_latest = g_str_equal(id, WS_JOB_LATEST);
    for (guint i = book->pages->len; i-- > 0;) {
        Page *page = book->pages->pdata[i];
        if (is_latest ? ws_job_number(page->job->id) != 0 || is_set_up(page)
                      : g_str_equal(page->job->id, id))
            return page;
    }
    if (is_latest)
        return ws_fail_null(error, WS_ERROR_NOT_FOUND,
                            "there is no job yet; `workspace exec --detach` starts one");
    return ws_fail_null(error, WS_ERROR_NOT_FOUND,
                        "there is no job \"%s\"; `workspace job list` shows those that are kept",
                        id);
}

static Page *
find_leased(const WsJobBook *book, WsLease lease, GError **error)
{
    for (guint i = 0; lease != 0 && i < book->pages->len; i++) {
        Page *page = book->pages->pdata[i];
        if (page->lease == lease)
            return page;
    }
    return ws_fail_null(error, WS_ERROR_CANCELLED, "the job has ended, or has another writer");
}

static void
remove_page(WsJobBook *book, Page *page)
{
    if (page == NULL)
        return;
    ws_job_files_remove(book->folder, page->job->id);
    g_ptr_array_remove(book->pages, page);
}

gboolean
ws_job_book_destroy(WsJobBook *book, GError **error)
{
    HOLD(book);
    book->is_destroyed = TRUE;
    g_ptr_array_set_size(book->pages, 0);
    return ws_remove_tree(book->folder, error);
}

static gboolean
make_room(WsJobBook *book, GError **error)
{
    Page *oldest = NULL;
    guint count = 0;
    for (guint i = 0; i < book->pages->len; i++) {
        Page *page = book->pages->pdata[i];
        if (ws_job_number(page->job->id) == 0)
            continue;
        count++;
        if (page->job->state != WS_JOB_RUNNING &&
            (oldest == NULL || page->job->ended_us < oldest->job->ended_us))
            oldest = page;
    }
    if (count < WS_MAX_KEPT_JOBS)
        return TRUE;
    remove_page(book, oldest);
    return oldest != NULL || ws_fail(error, WS_ERROR_CONFLICT,
                                     "too many jobs are running; wait for one, or kill one");
}

static Page *
add(WsJobBook *book, WsJob *job, GError **error)
{
    if (book->is_destroyed)
        return ws_fail_null(error, WS_ERROR_NOT_FOUND, "the workspace has just been deleted");
    if (job->id == NULL) {
        const Page *latest = find(book, WS_JOB_LATEST, NULL);
        guint64 number = latest != NULL ? ws_job_number(latest->job->id) : 0;
        job->id = g_strdup_printf("%" G_GUINT64_FORMAT, number + 1);
    }
    remove_page(book, find(book, job->id, NULL));
    WsJob fresh = {job->id,
                   job->command,
                   job->mark,
                   job->has_terminal,
                   .started_us = job->started_us,
                   .pid = job->pid,
                   .memo = job->memo};
    if ((ws_job_number(job->id) != 0 && !make_room(book, error)) ||
        !ws_job_files_save(book->folder, &fresh, error))
        return NULL;
    return insert(book, &fresh);
}

WsLease
ws_job_book_add(WsJobBook *book, WsJob *job, GError **error)
{
    HOLD(book);
    Page *page = add(book, job, error);
    return page == NULL ? 0 : (page->lease = ++book->last_lease);
}

WsLease
ws_job_book_renew(WsJobBook *book, const char *id)
{
    HOLD(book);
    Page *page = find(book, id, NULL);
    return page == NULL || page->job->state != WS_JOB_RUNNING ? 0
                                                              : (page->lease = ++book->last_lease);
}

WsLease
ws_job_book_share_set_up(WsJobBook *book, GError **error)
{
    HOLD(book);
    WsJob fresh = {WS_JOB_SETUP, SET_UP_COMMAND, .started_us = g_get_real_time()};
    Page *page = find(book, WS_JOB_SETUP, NULL);
    if (page == NULL && (page = add(book, &fresh, error)) == NULL)
        return 0;
    if (page->job->state != WS_JOB_RUNNING) {
        fresh.size = page->job->size;
        ws_job_free(page->job);
        *page = (Page){.job = ws_job_copy(&fresh)};
        save(book, page);
    }
    if (page->sharers++ == 0)
        page->lease = ++book->last_lease;
    return page->lease;
}

static gboolean
copy_to_ring(WsRing *ring, const WsOutput *output, GError **error)
{
    if (output->offset > ring->end && !ws_ring_restart(ring, output->offset, error))
        return FALSE;
    guint64 offset = output->offset;
    for (guint i = 0; i < output->stretches->len; i++) {
        const WsStretch *stretch = &g_array_index(output->stretches, WsStretch, i);
        /* A copy that failed halfway has left some of it. */
        gsize known = MIN(ring->end - offset, stretch->size);
        if (!ws_ring_append(ring, stretch->lane,
                            output->bytes->data + (offset - output->offset) + known,
                            stretch->size - known, error))
            return FALSE;
        offset += stretch->size;
    }
    return TRUE;
}

gboolean
ws_job_book_copy(WsJobBook *book, WsLease lease, const WsOutput *output, GError **error)
{
    HOLD(book);
    Page *page = find_leased(book, lease, error);
    g_auto(WsRing) ring = {.fd = -1};
    if (page == NULL || !ws_job_files_open_ring(book->folder, page->job->id, &ring, error))
        return FALSE;
    gboolean is_copied = copy_to_ring(&ring, output, error);
    page->job->size = ring.end;
    return is_copied;
}

gboolean
ws_job_book_append(WsJobBook *book, WsLease lease, WsLane lane, const char *text, GError **error)
{
    HOLD(book);
    Page *page = find_leased(book, lease, error);
    g_auto(WsRing) ring = {.fd = -1};
    if (page == NULL || !ws_job_files_open_ring(book->folder, page->job->id, &ring, error))
        return FALSE;
    gboolean is_added = ws_ring_append(&ring, lane, text, strlen(text), error);
    page->job->size = ring.end;
    return is_added;
}

void
ws_job_book_note_start(WsJobBook *book, WsLease lease, guint32 pid, gint64 event_id)
{
    HOLD(book);
    Page *page = find_leased(book, lease, NULL);
    if (page == NULL)
        return;
    page->job->pid = pid;
    page->job->event_id = event_id;
    save(book, page);
}

void
ws_job_book_discard(WsJobBook *book, WsLease lease)
{
    HOLD(book);
    remove_page(book, find_leased(book, lease, NULL));
}

static void
end(const WsJobBook *book, Page *page, const WsJob *last, WsJobFunc announce, gpointer data)
{
    WsJob *job = page->job;
    page->was_cut_short |= last->state == WS_JOB_LOST;
    if (job->ending.status == 0)
        job->ending = last->ending;
    if (page->sharers > 0 && --page->sharers > 0)
        return;
    gint64 now_us = g_get_real_time();
    page->lease = 0;
    job->state = page->was_cut_short ? WS_JOB_LOST : WS_JOB_EXITED;
    /* A guest's clock may say anything. */
    job->ended_us = last->ended_us >= job->started_us ? MIN(last->ended_us, now_us) : now_us;
    save(book, page);
    if (announce != NULL)
        announce(job, data);
}

void
ws_job_book_end(WsJobBook *book, WsLease lease, const WsJob *last, WsJobFunc announce,
                gpointer data)
{
    HOLD(book);
    Page *page = find_leased(book, lease, NULL);
    if (page != NULL)
        end(book, page, last, announce, data);
}

WsLease
ws_job_book_last_lease(WsJobBook *book)
{
    HOLD(book);
    return book->last_lease;
}

void
ws_job_book_lose(WsJobBook *book, WsLease until, WsJobFunc announce, gpointer data)
{
    HOLD(book);
    for (guint i = 0; i < book->pages->len; i++) {
        Page *page = book->pages->pdata[i];
        if (page->job->state == WS_JOB_RUNNING && page->lease <= until && !is_set_up(page))
            end(book, page, &(WsJob){.state = WS_JOB_LOST}, announce, data);
    }
}

gboolean
ws_job_book_purge(WsJobBook *book, gint64 after_us, GError **error)
{
    HOLD(book);
    for (guint i = 0; i < book->pages->len; i++) {
        WsJob *job = ((Page *)book->pages->pdata[i])->job;
        if (job->state != WS_JOB_RUNNING && job->ended_us <= after_us)
            continue;
        if (ws_job_number(job->id) != 0) {
            g_free(job->command);
            job->command = g_strdup(PURGED_COMMAND);
            g_clear_pointer(&job->memo, g_variant_unref);
        }
        g_auto(WsRing) ring = {.fd = -1};
        if (!ws_job_files_open_ring(book->folder, job->id, &ring, error) ||
            !ws_ring_restart(&ring, ring.end, error) ||
            !ws_job_files_save(book->folder, job, error))
            return FALSE;
    }
    return TRUE;
}

void
ws_job_book_fall_behind(WsJobBook *book)
{
    HOLD(book);
    book->lags++;
}

void
ws_job_book_catch_up(WsJobBook *book)
{
    HOLD(book);
    book->lags--;
}

static gboolean
is_current(gpointer book)
{
    return ((const WsJobBook *)book)->lags == 0;
}

gboolean
ws_job_book_await_current(WsJobBook *book, guint timeout_ms, GCancellable *cancellable,
                          GError **error)
{
    return ws_monitor_await(&book->monitor, is_current, book, ws_deadline_in(timeout_ms),
                            cancellable, error);
}

GPtrArray *
ws_job_book_list(WsJobBook *book)
{
    HOLD(book);
    GPtrArray *jobs = g_ptr_array_new_with_free_func((GDestroyNotify)ws_job_free);
    for (guint i = 0; i < book->pages->len; i++)
        g_ptr_array_add(jobs, ws_job_copy(((const Page *)book->pages->pdata[i])->job));
    return jobs;
}

WsJob *
ws_job_book_find(WsJobBook *book, const char *id, GError **error)
{
    HOLD(book);
    const Page *page = find(book, id, error);
    return page != NULL ? ws_job_copy(page->job) : NULL;
}

typedef struct {
    const WsJobBook *book;
    const char *id;
    const guint64 *size;
} Watch;

static gboolean
has_news(gpointer data)
{
    const Watch *watch = data;
    const Page *page = find(watch->book, watch->id, NULL);
    return page == NULL || page->job->state != WS_JOB_RUNNING ||
           (watch->size != NULL && page->job->size != *watch->size);
}

gboolean
ws_job_book_await(WsJobBook *book, const char *id, const guint64 *size, gint64 deadline_us,
                  GCancellable *cancellable, GError **error)
{
    ws_monitor_unlock(open_book(book));
    return ws_monitor_await(&book->monitor, has_news, &(Watch){book, id, size}, deadline_us,
                            cancellable, error);
}

WsJob *
ws_job_book_read(WsJobBook *book, const char *id, guint64 offset, WsOutput *out_output,
                 GError **error)
{
    HOLD(book);
    const Page *page = find(book, id, error);
    g_auto(WsRing) ring = {.fd = -1};
    if (page == NULL || !ws_job_files_open_ring(book->folder, page->job->id, &ring, error) ||
        !ws_ring_read(&ring, offset, out_output, error))
        return NULL;
    page->job->size = ring.end;
    return ws_job_copy(page->job);
}

gboolean
ws_job_book_find_tail(WsJobBook *book, const char *id, guint64 lines, guint64 *out_offset,
                      GError **error)
{
    HOLD(book);
    const Page *page = find(book, id, error);
    g_auto(WsRing) ring = {.fd = -1};
    return page != NULL && ws_job_files_open_ring(book->folder, page->job->id, &ring, error) &&
           ws_ring_find_tail(&ring, lines, out_offset, error);
}
