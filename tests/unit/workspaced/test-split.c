#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "tests/unit/unit.h"
#include "workspaced/runtime/microvm/split.h"

#define PAGE 4096
#define RAM_SIZE (8 * PAGE)

enum {
    ZERO = 0x02,
    FULL = 0x08,
    END = 0x10,
    SAME = 0x20,
};

/* A stream as QEMU writes it, and what should be left of it. */
typedef struct {
    GString *all;
    GString *rest;
} Stream;

static void
stream_clear(Stream *stream)
{
    g_string_free(stream->all, TRUE);
    g_string_free(stream->rest, TRUE);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stream, stream_clear)

static void
put(Stream *stream, gboolean stays, const void *bytes, gsize size)
{
    g_string_append_len(stream->all, bytes, (gssize)size);
    if (stays)
        g_string_append_len(stream->rest, bytes, (gssize)size);
}

#define PUT_TEXT(stream, text) put(stream, TRUE, text, sizeof(text) - 1)

static void
put_word(Stream *stream, gboolean stays, guint64 word)
{
    put(stream, stays, &(guint64){GUINT64_TO_BE(word)}, 8);
}

/* @block is NULL for the one before, and @fill 0 for a page of zeros. */
static void
put_page(Stream *stream, gboolean stays, const char *block, guint page, char fill)
{
    char bytes[PAGE];
    memset(bytes, fill, sizeof bytes);
    put_word(stream, stays, page * PAGE | (fill != 0 ? FULL : ZERO) | (block == NULL ? SAME : 0));
    if (block != NULL) {
        put(stream, stays, &(guint8){strlen(block)}, 1);
        put(stream, stays, block, strlen(block));
    }
    put(stream, stays, bytes, fill != 0 ? PAGE : 1);
}

static Stream
begin(void)
{
    Stream stream = {g_string_new(NULL), g_string_new(NULL)};
    PUT_TEXT(&stream, "QEVM\0\0\0\3"
                      "\7\0\0\0\7microvm"
                      "\1\0\0\0\2\3ram\0\0\0\0\0\0\0\4");
    put_word(&stream, TRUE, (RAM_SIZE + 2 * PAGE) | 0x04);
    PUT_TEXT(&stream, "\3ram");
    put_word(&stream, TRUE, RAM_SIZE);
    PUT_TEXT(&stream, "\4rams");
    put_word(&stream, TRUE, 2 * PAGE);
    put_word(&stream, TRUE, END);
    PUT_TEXT(&stream, "\x7e\0\0\0\2"
                      "\2\0\0\0\2");
    return stream;
}

/* Gives the first byte of each page, with '.' for 0. */
static char *
split(const GString *input, GString *rest, GError **error)
{
    ws_autofd int in = memfd_create("in", 0);
    ws_autofd int ram = memfd_create("ram", 0);
    ws_autofd int out = memfd_create("rest", 0);
    assert_int_equal(pwrite(in, input->str, input->len, 0), input->len);
    assert_int_equal(ftruncate(ram, RAM_SIZE), 0);
    gboolean is_split =
        ws_split_migration(&(WsSplit){in, ram, out, RAM_SIZE, ws_deadline_in(60000)}, error);
    assert_int_equal(lseek(ram, 0, SEEK_END), RAM_SIZE);
    g_string_set_size(rest, lseek(out, 0, SEEK_END));
    assert_int_equal(pread(out, rest->str, rest->len, 0), rest->len);
    g_autofree char *firsts = g_malloc0(RAM_SIZE / PAGE + 1);
    for (off_t i = 0; i < RAM_SIZE / PAGE; i++)
        assert_int_equal(pread(ram, firsts + i, 1, i * PAGE), 1);
    for (int i = 0; i < RAM_SIZE / PAGE; i++)
        firsts[i] = (char)(firsts[i] != 0 ? firsts[i] : '.');
    return is_split ? g_steal_pointer(&firsts) : NULL;
}

static void
assert_split(const Stream *stream, const char *expected)
{
    g_autoptr(GString) rest = g_string_new(NULL);
    g_autofree char *firsts = split(stream->all, rest, NULL);
    assert_string_equal(firsts, expected);
    assert_true(g_string_equal(rest, stream->rest));
}

static Stream
make_usual(void)
{
    Stream stream = begin();
    put_page(&stream, TRUE, "ram", 0, 'a');
    put_page(&stream, FALSE, NULL, 1, 'b');
    put_page(&stream, FALSE, NULL, 2, 0);
    put_page(&stream, FALSE, NULL, 3, 'c');
    put_word(&stream, TRUE, END);
    PUT_TEXT(&stream, "\x7e\0\0\0\2"
                      "\x08\0\x0b\0\1!"
                      "\3\0\0\0\2");
    put_page(&stream, FALSE, NULL, 7, 'd');
    put_page(&stream, FALSE, NULL, 1, 0);
    put_page(&stream, TRUE, "rams", 0, 'x');
    put_page(&stream, TRUE, NULL, 1, 'y');
    put_word(&stream, TRUE, END);
    PUT_TEXT(&stream, "\x7e\0\0\0\2"
                      "\4the devices");
    return stream;
}

static void
the_last_version_of_each_page_goes_to_the_file_and_other_blocks_stay(void **unused)
{
    g_auto(Stream) stream = make_usual();
    assert_split(&stream, "a..c...d");
}

static void
all_stays_from_a_record_that_is_not_known(void **unused)
{
    g_auto(Stream) stream = begin();
    put_page(&stream, TRUE, "ram", 0, 0);
    put_page(&stream, FALSE, NULL, 1, 'b');
    put_word(&stream, TRUE, 2 * PAGE | 0x100 | SAME);
    put_page(&stream, TRUE, NULL, 3, 'c');
    assert_split(&stream, ".b......");
}

static void
a_page_outside_the_memory_is_refused(void **unused)
{
    g_auto(Stream) stream = begin();
    put_page(&stream, TRUE, "ram", RAM_SIZE / PAGE, 'a');
    g_autoptr(GError) error = NULL;
    assert_null(split(stream.all, stream.rest, &error));
    assert_contains(error->message, "outside the VM's memory");
}

static void
damage_never_makes_anything_grow(void **unused)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int i = 0; i < 2000; i++) {
        g_auto(Stream) stream = make_usual();
        for (gsize at = 0; at < stream.all->len; at++) {
            if (stream.all->str[at] < 'a' && g_rand_int_range(random, 0, 60) == 0)
                stream.all->str[at] = (char)g_rand_int(random);
        }
        if (i % 4 == 0)
            g_string_truncate(stream.all, g_rand_int_range(random, 0, (gint32)stream.all->len));
        g_free(split(stream.all, stream.rest, NULL));
        assert_true(stream.rest->len <= stream.all->len);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_last_version_of_each_page_goes_to_the_file_and_other_blocks_stay),
        cmocka_unit_test(all_stays_from_a_record_that_is_not_known),
        cmocka_unit_test(a_page_outside_the_memory_is_refused),
        cmocka_unit_test(damage_never_makes_anything_grow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
