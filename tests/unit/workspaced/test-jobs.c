/* The ring, what the agent says of a job, and the host's book. */
#include <sys/mman.h>
#include <unistd.h>

#include "tests/unit/scratch.h"
#include "workspaced/core/job-book.h"

static WsRing
new_ring(void)
{
    return ws_ring_open(memfd_create("ring", MFD_CLOEXEC));
}

/* Each byte tells its offset, and by its lowest bit its lane. */
static guint8
byte_at(guint64 offset, WsLane lane)
{
    return (guint8)(offset % 127 * 2 + (lane == WS_LANE_STDERR));
}

static void
check_output(const WsOutput *output)
{
    gsize at = 0;
    for (guint i = 0; i < output->stretches->len; i++) {
        WsStretch stretch = g_array_index(output->stretches, WsStretch, i);
        for (gsize end = at + stretch.size; at < end; at++)
            assert_int_equal(output->bytes->data[at], byte_at(output->offset + at, stretch.lane));
    }
    assert_int_equal(at, output->bytes->len);
}

static void
ring_keeps_the_last_bytes_with_their_lanes(void **state)
{
    g_auto(WsRing) ring = new_ring();
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    static guint8 bytes[70000];
    for (guint turn = 0; turn < 20110; turn++) {
        /* The short writes at the end make more stretches than one read gives. */
        gsize size = g_rand_int_range(random, 1, turn < 110 ? (int)sizeof bytes : 20);
        WsLane lane = g_rand_boolean(random) ? WS_LANE_STDERR : WS_LANE_STDOUT;
        for (gsize i = 0; i < size; i++)
            bytes[i] = byte_at(ring.end + i, lane);
        assert_true(ws_ring_append(&ring, lane, bytes, size, NULL));
    }
    g_auto(WsRing) again = ws_ring_open(dup(ring.fd));
    assert_int_equal(again.start, ring.end - WS_RING_SIZE);
    for (guint64 offset = 0; offset < ring.end;) {
        g_auto(WsOutput) output = {0};
        assert_true(ws_ring_read(&again, offset, &output, NULL));
        assert_int_equal(output.offset, MAX(offset, ring.start));
        assert_in_range(output.stretches->len, 1, WS_OUTPUT_MAX_STRETCHES);
        check_output(&output);
        offset = output.offset + output.bytes->len;
    }
    assert_in_range(lseek(ring.fd, 0, SEEK_END), WS_RING_SIZE, WS_RING_SIZE * 5 / 4);
}

static void
tail_counts_lines(void **state)
{
    static const struct {
        const char *text;
        guint64 lines;
        guint64 offset;
    } cases[] = {{"", 1, 0},       {"a\nb\n", 0, 4}, {"a\nb\n", 1, 2}, {"a\nb", 1, 2},
                 {"a\nb\n", 2, 0}, {"a\nb\n", 9, 0}, {"a\n\n\n", 2, 2}};
    /* The second start has the text wrap around. */
    for (guint64 start = 0; start < WS_RING_SIZE; start += WS_RING_SIZE - 2) {
        for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
            g_auto(WsRing) ring = new_ring();
            guint64 offset = 0;
            assert_true(ws_ring_restart(&ring, start, NULL));
            assert_true(
                ws_ring_append(&ring, WS_LANE_STDOUT, cases[i].text, strlen(cases[i].text), NULL));
            assert_true(ws_ring_find_tail(&ring, cases[i].lines, &offset, NULL));
            assert_int_equal(offset, start + cases[i].offset);
        }
    }
}

static WsOutput
output_of(guint64 offset, const char *text, WsStretch stretch)
{
    WsOutput output = ws_output_at(offset);
    g_byte_array_append(output.bytes, (const guint8 *)text, strlen(text));
    g_array_append_val(output.stretches, stretch);
    return output;
}

static void
reports_are_not_trusted(void **state)
{
    static const struct {
        WsJob job;
        guint64 offset;
        WsStretch stretch;
        gboolean is_sound;
    } cases[] = {
        {{"12", "x", .size = 3}, 1, {1, 2}, TRUE},
        {{"../1", "x", .size = 3}, 1, {1, 2}, FALSE},
        {{"012", "x", .size = 3}, 1, {1, 2}, FALSE},
        {{"12", "x", .size = 3, .state = WS_JOB_STATE_COUNT}, 1, {1, 2}, FALSE},
        {{"12", "x", .size = 3, .started_us = -1}, 1, {1, 2}, FALSE},
        {{"12", "x", .size = G_MAXUINT64}, 1, {1, 2}, FALSE},
        {{"12", "x", .size = 3}, 2, {1, 2}, FALSE},
        {{"12", "x", .size = 3}, G_MAXUINT64, {1, 2}, FALSE},
        {{"12", "x", .size = 3}, 1, {0, 2}, FALSE},
        {{"12", "x", .size = 3}, 1, {1, 3}, FALSE},
    };
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(WsOutput) sent = output_of(cases[i].offset, "ab", cases[i].stretch);
        g_autoptr(GVariant) report = g_variant_ref_sink(ws_job_report_encode(&cases[i].job, &sent));
        g_auto(WsOutput) received = {0};
        g_autoptr(WsJob) job = ws_job_report_decode(report, &received, NULL);
        assert_int_equal(job != NULL, cases[i].is_sound);
    }
}

static WsLease
add_job(WsJobBook *book)
{
    WsJob job = {.command = "echo 'a\nb'", .started_us = 1};
    WsLease lease = ws_job_book_add(book, &job, NULL);
    g_free(job.id);
    return lease;
}

static gboolean
copy_text(WsJobBook *book, WsLease lease, guint64 offset, const char *text)
{
    g_auto(WsOutput) output = output_of(offset, text, (WsStretch){WS_LANE_STDOUT, strlen(text)});
    return ws_job_book_copy(book, lease, &output, NULL);
}

static void
assert_job(WsJobBook *book, const char *id, WsJobState state, guint64 offset, const char *text)
{
    g_auto(WsOutput) output = {0};
    g_autoptr(WsJob) job = ws_job_book_read(book, id, 0, &output, NULL);
    assert_non_null(job);
    assert_int_equal(job->state, state);
    assert_int_equal(output.offset, offset);
    g_byte_array_append(output.bytes, (const guint8 *)"", 1);
    assert_string_equal((const char *)output.bytes->data, text);
}

static void
next_book_goes_on_with_no_gap_or_repeat(void **state)
{
    g_autoptr(WsJobBook) first = ws_job_book_new("jobs");
    assert_true(copy_text(first, add_job(first), 0, "abc"));
    assert_true(copy_text(first, add_job(first), 0, "other"));
    assert_true(ws_job_book_append(first, ws_job_book_share_set_up(first, NULL), WS_LANE_STDOUT,
                                   "step", NULL));
    put_file("jobs/3.job", "damaged");

    g_autoptr(WsJobBook) book = ws_job_book_new("jobs");
    WsLease stale = ws_job_book_renew(book, "1");
    WsLease lease = ws_job_book_renew(book, "1");
    ws_job_book_lose(book, stale, NULL, NULL);
    assert_false(copy_text(book, stale, 3, "late"));
    assert_true(copy_text(book, lease, 1, "bcde"));
    assert_job(book, "1", WS_JOB_RUNNING, 0, "abcde");
    assert_job(book, WS_JOB_LATEST, WS_JOB_LOST, 0, "other");
    assert_job(book, WS_JOB_SETUP, WS_JOB_LOST, 0, "step");
    assert_true(copy_text(book, lease, 100, "far"));
    assert_job(book, "1", WS_JOB_RUNNING, 100, "far");
}

static void
ended_jobs_make_room_and_running_ones_stay(void **state)
{
    g_autoptr(WsJobBook) book = ws_job_book_new("jobs");
    add_job(book);
    for (int i = 0; i < WS_MAX_KEPT_JOBS + 1; i++) {
        WsLease lease = add_job(book);
        assert_true(copy_text(book, lease, 0, "x"));
        ws_job_book_end(book, lease, &(WsJob){.state = WS_JOB_EXITED, .ended_us = 2 + i}, NULL,
                        NULL);
    }
    g_autoptr(GPtrArray) jobs = ws_job_book_list(book);
    assert_int_equal(jobs->len, WS_MAX_KEPT_JOBS);
    assert_string_equal(((WsJob *)jobs->pdata[0])->id, "1");
    assert_string_equal(((WsJob *)jobs->pdata[1])->id, "4");
    assert_false(g_file_test("jobs/3.out", G_FILE_TEST_EXISTS));

    assert_true(ws_job_book_purge(book, 4, NULL));
    assert_job(book, "4", WS_JOB_EXITED, 0, "x");
    assert_job(book, "5", WS_JOB_EXITED, 1, "");
    assert_true(ws_job_book_destroy(book, NULL));
    assert_int_equal(add_job(book), 0);
    assert_false(g_file_test("jobs", G_FILE_TEST_EXISTS));
}

static WsJob *
find_in_next_book(void)
{
    g_autoptr(WsJobBook) book = ws_job_book_new("jobs");
    return ws_job_book_find(book, "1", NULL);
}

static void
a_memo_is_kept_from_the_guest_and_until_a_purge(void **state)
{
    g_autoptr(WsJobBook) book = ws_job_book_new("jobs");
    g_autoptr(GVariant) memo = g_variant_ref_sink(g_variant_new_bytestring("KEY=\xff'"));
    WsJob job = {"1", "env", .memo = memo};
    ws_job_book_note_start(book, ws_job_book_add(book, &job, NULL), 7, 0);
    g_autoptr(WsJob) kept = find_in_next_book();
    assert_true(kept->pid == 7 && g_variant_equal(kept->memo, memo));
    g_autoptr(GVariant) sent = g_variant_ref_sink(ws_job_encode(kept));
    assert_null(memmem(g_variant_get_data(sent), g_variant_get_size(sent), "KEY", 3));

    assert_true(ws_job_book_purge(book, 0, NULL));
    g_autoptr(WsJob) purged = find_in_next_book();
    assert_null(purged->memo);
}

static void
set_up_ends_with_its_last_sharer(void **state)
{
    g_autoptr(WsJobBook) book = ws_job_book_new("jobs");
    WsLease lease = ws_job_book_share_set_up(book, NULL);
    assert_int_equal(ws_job_book_share_set_up(book, NULL), lease);
    ws_job_book_end(book, lease, &(WsJob){.state = WS_JOB_EXITED, .ending.status = 1}, NULL, NULL);
    ws_job_book_lose(book, G_MAXUINT64, NULL, NULL);
    assert_job(book, WS_JOB_SETUP, WS_JOB_RUNNING, 0, "");
    for (int status = 1; status >= 0; status--) {
        ws_job_book_end(book, lease, &(WsJob){.state = WS_JOB_EXITED}, NULL, NULL);
        g_autoptr(WsJob) job = ws_job_book_find(book, WS_JOB_SETUP, NULL);
        assert_int_equal(job->state, WS_JOB_EXITED);
        assert_int_equal(job->ending.status, status);
        lease = ws_job_book_share_set_up(book, NULL);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ring_keeps_the_last_bytes_with_their_lanes),
        cmocka_unit_test(tail_counts_lines),
        cmocka_unit_test(reports_are_not_trusted),
        scratch_test(next_book_goes_on_with_no_gap_or_repeat),
        scratch_test(ended_jobs_make_room_and_running_ones_stay),
        scratch_test(a_memo_is_kept_from_the_guest_and_until_a_purge),
        scratch_test(set_up_ends_with_its_last_sharer),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
