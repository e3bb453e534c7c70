/* A library that is preloaded into QEMU, for two things that it cannot be told about the file
 * "ram", which many VMs map privately. No safety rests on it: without it, QEMU fails to start.
 *
 * - No VM may be able to write that file, so it is mounted read-only. A private mapping needs no
 *   more, but QEMU before 8.2 always asks for O_RDWR.
 * - Most of the file is holes. Touching one would fill the host's page cache with zeros, and saving
 *   a VM touches all; nor can a file's private pages be huge ones. So holes are mapped anonymously.
 */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#include <fcntl.h>
#include <stdarg.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

/* A huge page, which also keeps the count of mappings small. */
#define GRAIN (2L << 20)

/* A guest first uses the pages beside those that it has, and an idle one only a few of them. */
#define MARGIN (4 * GRAIN)

static int ram_fd = -1;

static int
open_file(const char *path, int flags, mode_t mode)
{
    if (strcmp(path, "ram") != 0)
        return openat64(AT_FDCWD, path, flags, mode);
    return ram_fd = openat64(AT_FDCWD, path, (flags & ~O_ACCMODE) | O_RDONLY);
}

static void *
map(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

static void
replace_holes(char *ram, off64_t size, int protection)
{
    for (off64_t at = 0; (at = lseek64(ram_fd, at, SEEK_HOLE)) >= 0 && at < size;) {
        off64_t start = (at + MARGIN + GRAIN - 1) / GRAIN * GRAIN;
        at = lseek64(ram_fd, at, SEEK_DATA);
        at = at < 0 || at > size ? size : at;
        off64_t end = (at - MARGIN) / GRAIN * GRAIN;
        if (start < end)
            map(ram + start, end - start, protection,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0);
    }
}

/* Under names of their own, so that no header has a say. A fortified build calls the second. */
int preloaded_open(const char *path, int flags, ...) __asm__("open64");
int preloaded_open_checked(const char *path, int flags) __asm__("__open64_2");
void *preloaded_mmap(void *address, size_t size, int protection, int flags, int fd,
                     off64_t offset) __asm__("mmap64");

int
preloaded_open(const char *path, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;
    va_end(rest);
    return open_file(path, flags, mode);
}

int
preloaded_open_checked(const char *path, int flags)
{
    return open_file(path, flags, 0);
}

void *
preloaded_mmap(void *address, size_t size, int protection, int flags, int fd, off64_t offset)
{
    void *mapped = map(address, size, protection, flags, fd, offset);
    if (mapped != MAP_FAILED && fd >= 0 && fd == ram_fd && flags & MAP_PRIVATE && offset == 0)
        replace_holes(mapped, (off64_t)size, protection);
    return mapped;
}
