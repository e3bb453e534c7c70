/* GLib and libarchive refer to glibc's user database, which a static program cannot load. The agent
 * never asks it, so these stand in and find nobody. */
#include <pwd.h>
#include <stddef.h>

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
struct passwd *
getpwuid(uid_t uid)
{
    return NULL;
}

int
getpwuid_r(uid_t uid, struct passwd *row, char *buffer, size_t size, struct passwd **out_row)
{
    *out_row = NULL;
    return 0;
}

int
getpwnam_r(const char *name, struct passwd *row, char *buffer, size_t size, struct passwd **out_row)
{
    *out_row = NULL;
    return 0;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
