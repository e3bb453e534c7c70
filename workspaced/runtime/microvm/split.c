#include "workspaced/runtime/microvm/split.h"

#include <poll.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"

#define PAGE 4096
#define BUFFER_SIZE (1024 * 1024)

/* For the devices, the firmware, and the framing of pages that stay in the stream. */
#define MAX_REST(ram_size) ((ram_size) + (ram_size) / 64 + 64 * 1024 * 1024)

enum {
    SECTION_START = 0x01,
    SECTION_PART = 0x02,
    SECTION_END = 0x03,
    SECTION_CONFIGURATION = 0x07,
    SECTION_COMMAND = 0x08,
    SECTION_FOOTER = 0x7e,
};

/* In the low bits of a record's offset. */
enum {
    RECORD_ZERO = 0x02,
    RECORD_BLOCKS = 0x04,
    RECORD_PAGE = 0x08,
    RECORD_END = 0x10,
    RECORD_SAME_BLOCK = 0x20,
    RECORD_FLUSH = 0x200,
};

typedef struct {
    const WsSplit *split;
    GError *error; /* once it is set, nothing more is read */

    guint8 in[BUFFER_SIZE];
    gsize start; /* of what has been read, and not yet kept or dropped */
    gsize end;
    GByteArray *rest;
    guint64 rest_size;

    gboolean is_in_ram; /* the last block that a record named */
    GByteArray *run;    /* pages that follow each other, not yet written */
    guint64 run_offset;
    guint64 written_end;
} Splitter;

/* The next @size bytes, which stay unread; NULL at the end of the stream. */
static const guint8 *
peek(Splitter *self, gsize size)
{
    while (self->error == NULL && self->end - self->start < size) {
        memmove(self->in, self->in + self->start, self->end - self->start);
        self->end -= self->start;
        self->start = 0;
        int fd = self->split->stream_fd;
        ssize_t count = ws_fd_wait(fd, POLLIN, self->split->deadline_us)
                            ? read(fd, self->in + self->end, BUFFER_SIZE - self->end)
                            : -1;
        if (count < 0 || g_get_monotonic_time() > self->split->deadline_us)
            ws_error_set(&self->error, WS_ERROR_TIMED_OUT, "QEMU does not send the VM's state");
        if (count <= 0)
            return NULL;
        self->end += count;
    }
    return self->error == NULL ? self->in + self->start : NULL;
}

/* The big-endian number of @size bytes that lies @skip bytes ahead; all ones at the end. */
static guint64
peek_number(Splitter *self, gsize skip, gsize size)
{
    const guint8 *bytes = peek(self, skip + size);
    guint64 number = bytes != NULL ? 0 : G_MAXUINT64;
    for (gsize i = 0; bytes != NULL && i < size; i++)
        number = number << 8 | bytes[skip + i];
    return number;
}

/* Whether the name that lies @skip bytes ahead, after its length, is @name. */
static gboolean
peek_name(Splitter *self, gsize skip, const char *name)
{
    gsize length = strlen(name);
    const guint8 *bytes = peek(self, skip + 1 + length);
    return bytes != NULL && bytes[skip] == length && memcmp(bytes + skip + 1, name, length) == 0;
}

static void
write_rest(Splitter *self)
{
    self->rest_size += self->rest->len;
    if (self->error == NULL && self->rest_size > MAX_REST(self->split->ram_size))
        ws_error_set(&self->error, WS_ERROR_CORRUPT, "the VM's state is larger than it can be");
    if (self->error == NULL &&
        !ws_fd_write_all(self->split->rest_fd, self->rest->data, self->rest->len))
        ws_error_set_errno(&self->error, "cannot write the VM's state");
    g_byte_array_set_size(self->rest, 0);
}

static gboolean
keep(Splitter *self, guint64 size)
{
    const guint8 *bytes = size <= BUFFER_SIZE ? peek(self, size) : NULL;
    if (bytes == NULL)
        return FALSE;
    g_byte_array_append(self->rest, bytes, size);
    self->start += size;
    if (self->rest->len >= BUFFER_SIZE)
        write_rest(self);
    return TRUE;
}

static void
write_run(Splitter *self)
{
    int fd = self->split->ram_fd;
    if (self->error == NULL && (lseek(fd, (off_t)self->run_offset, SEEK_SET) < 0 ||
                                !ws_fd_write_all(fd, self->run->data, self->run->len)))
        ws_error_set_errno(&self->error, "cannot write the VM's memory");
    g_byte_array_set_size(self->run, 0);
}

/* Pages come in order and once, as the VM stands still; but nothing relies on that. */
static void
put_page(Splitter *self, guint64 offset, const guint8 *page)
{
    static const guint8 zeros[PAGE];
    if (page == NULL && offset >= self->written_end)
        return;
    if (offset != self->run_offset + self->run->len || self->run->len >= BUFFER_SIZE) {
        write_run(self);
        self->run_offset = offset;
    }
    g_byte_array_append(self->run, page != NULL ? page : zeros, PAGE);
    self->written_end = MAX(self->written_end, offset + PAGE);
}

/* A record that names its block stays in the stream, since the next that stays may not. */
static gboolean
split_page(Splitter *self, guint64 offset, guint flags)
{
    gsize head = 8;
    if (!(flags & RECORD_SAME_BLOCK)) {
        self->is_in_ram = peek_name(self, head, WS_RAM_BLOCK);
        head += 1 + (guint8)peek_number(self, head, 1);
    }
    gsize size = head + (flags & RECORD_PAGE ? PAGE : 1);
    const guint8 *record = peek(self, size);
    if (record == NULL || (flags & RECORD_ZERO && record[head] != 0))
        return FALSE;
    if (!self->is_in_ram)
        return keep(self, size);
    if (offset >= self->split->ram_size)
        return ws_fail(&self->error, WS_ERROR_CORRUPT, "a page lies outside the VM's memory");
    put_page(self, offset, flags & RECORD_PAGE ? record + head : NULL);
    if (!(flags & RECORD_SAME_BLOCK))
        return keep(self, size);
    self->start += size;
    return TRUE;
}

/* Each has a name and a size, and the sizes add up to @total. */
static gboolean
keep_blocks(Splitter *self, guint64 total)
{
    if (!keep(self, 8))
        return FALSE;
    while (total > 0) {
        gsize head = 1 + (guint8)peek_number(self, 0, 1);
        guint64 size = peek_number(self, head, 8);
        if (size == 0 || size > total || !keep(self, head + 8))
            return FALSE;
        total -= size;
    }
    return TRUE;
}

static gboolean
split_records(Splitter *self)
{
    for (gboolean is_known = TRUE; is_known;) {
        guint64 word = peek_number(self, 0, 8);
        guint flags = word % PAGE;
        guint kind = flags & ~RECORD_SAME_BLOCK;
        if (word == RECORD_END)
            return keep(self, 8);
        if (flags == RECORD_BLOCKS)
            is_known = keep_blocks(self, word - flags);
        else if (kind == RECORD_ZERO || kind == RECORD_PAGE)
            is_known = split_page(self, word - flags, flags);
        else
            is_known = word == RECORD_FLUSH && keep(self, 8);
    }
    return FALSE;
}

/* A section starts with its type and its id. RAM's is the first, and the only one in parts. */
static gboolean
split_section(Splitter *self)
{
    static const char name[] = "ram";
    switch (peek_number(self, 0, 1)) {
    case SECTION_CONFIGURATION:
        return keep(self, 5 + (guint64)(guint32)peek_number(self, 1, 4));
    case SECTION_COMMAND:
        return keep(self, 5 + (guint16)peek_number(self, 3, 2));
    case SECTION_FOOTER:
        return keep(self, 5);
    case SECTION_START: /* then the name, an instance and a version */
        return peek_name(self, 5, name) && keep(self, 5 + sizeof name + 8) && split_records(self);
    case SECTION_PART:
    case SECTION_END:
        return keep(self, 5) && split_records(self);
    default:
        return FALSE;
    }
}

gboolean
ws_split_migration(const WsSplit *split, GError **error)
{
    static const guint64 magic_and_version = G_GUINT64_CONSTANT(0x5145564d00000003);
    g_autoptr(GByteArray) rest = g_byte_array_new();
    g_autoptr(GByteArray) run = g_byte_array_new();
    g_autofree Splitter *self = g_new0(Splitter, 1);
    self->split = split;
    self->rest = rest;
    self->run = run;
    if (peek_number(self, 0, 8) == magic_and_version && keep(self, 8)) {
        while (split_section(self))
            continue;
    }
    while (peek(self, 1) != NULL)
        keep(self, self->end - self->start);
    write_run(self);
    write_rest(self);
    if (self->error == NULL)
        return TRUE;
    g_propagate_error(error, self->error);
    return FALSE;
}
