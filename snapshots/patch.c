#include "snapshots/patch.h"

#include <string.h>

#include "snapshots/file.h"
#include "snapshots/lines.h"

/* As git quotes a name, and also if it has a space, which `patch` needs. */
static char *
quote(const char *side, const char *path)
{
    g_autofree char *name = g_strconcat(side, path + (*path == '/' && *side != '\0'), NULL);
    GString *out = g_string_new(NULL);
    for (const guchar *at = (const guchar *)name; *at != '\0'; at++) {
        if (*at == '"' || *at == '\\')
            g_string_append_printf(out, "\\%c", *at);
        else if (g_ascii_isprint(*at))
            g_string_append_c(out, (char)*at);
        else
            g_string_append_printf(out, "\\%03o", *at);
    }
    if (strpbrk(out->str, "\\ ") != NULL)
        g_string_append_c(g_string_prepend_c(out, '"'), '"');
    return g_string_free(out, FALSE);
}

static gboolean
has_text(const WsEntry *entry)
{
    return entry != NULL && (S_ISREG(entry->mode) || S_ISLNK(entry->mode));
}

static guint
git_mode(const WsEntry *entry)
{
    return S_ISLNK(entry->mode) ? S_IFLNK : S_IFREG | (entry->mode & S_IXUSR ? 0755 : 0644);
}

static char *
describe(const WsEntry *entry)
{
    if (entry == NULL)
        return g_strdup("nothing");
    GString *out = g_string_new(NULL);
    g_string_printf(out, "%s, mode %04o, owner %u:%u", ws_entry_type_name(entry),
                    entry->mode & 07777, entry->uid, entry->gid);
    if (S_ISCHR(entry->mode) || S_ISBLK(entry->mode))
        g_string_append_printf(out, ", number %u:%u", entry->device_major, entry->device_minor);
    if (entry->flags != 0)
        g_string_append_printf(out, ", flags %#x", entry->flags);
    if (entry->link_group != NULL)
        g_string_append_printf(out, ", hard link %.8s", entry->link_group);
    for (guint i = 0; i < ws_entry_count_xattrs(entry); i++) {
        const WsXattr *xattr = &g_array_index(entry->xattrs, WsXattr, i);
        g_autofree char *name = quote("", xattr->name);
        g_autofree char *value =
            g_base64_encode(g_bytes_get_data(xattr->value, NULL), g_bytes_get_size(xattr->value));
        g_string_append_printf(out, ", %s=0s%s", name, value);
    }
    return g_string_free(out, FALSE);
}

static gboolean
is_ordinary(const WsEntry *entry)
{
    return entry == NULL || (has_text(entry) && (entry->mode & (S_ISUID | S_ISGID)) == 0 &&
                             entry->flags == 0 && entry->xattrs == NULL);
}

static void
append_note(GString *out, const WsChange *change)
{
    g_autofree char *old = describe(change->old);
    g_autofree char *new = describe(change->new);
    g_autofree char *name = quote("", change->path);
    if (change->kind == WS_CHANGE_MODIFIED ? !g_str_equal(old, new)
                                           : !is_ordinary(change->old) || !is_ordinary(change->new))
        g_string_append_printf(out, "# %s: %s -> %s\n", name, old, new);
}

static void
append_header(GString *out, const char *path, const WsEntry *old, const WsEntry *new)
{
    g_autofree char *a = quote("a/", path);
    g_autofree char *b = quote("b/", path);
    g_string_append_printf(out, "diff --git %s %s\n", a, b);
    if (old == NULL || new == NULL)
        g_string_append_printf(out, "%s file mode %o\n", old == NULL ? "new" : "deleted",
                               git_mode(old == NULL ? new : old));
    else if (git_mode(old) != git_mode(new))
        g_string_append_printf(out, "old mode %o\nnew mode %o\n", git_mode(old), git_mode(new));
}

/* Git's name for @text, cut short. */
static void
append_blob_id(GString *out, const WsEntry *entry, const char *text)
{
    g_autofree char *header = g_strdup_printf("blob %zu", strlen(text));
    g_autoptr(GChecksum) id = g_checksum_new(G_CHECKSUM_SHA1);
    g_checksum_update(id, (const guchar *)header, (gssize)strlen(header) + 1);
    g_checksum_update(id, (const guchar *)text, -1);
    g_string_append_len(out, entry != NULL ? g_checksum_get_string(id) : "0000000", 7);
}

/* Only from this line does `patch` learn that it changes a link, or removes an empty file. */
static void
append_index(GString *out, const WsEntry *old, const char *before, const WsEntry *new,
             const char *after)
{
    append_blob_id(g_string_append(out, "index "), old, before);
    append_blob_id(g_string_append(out, ".."), new, after);
    if (old != NULL && new != NULL && git_mode(old) == git_mode(new))
        g_string_append_printf(out, " %o", git_mode(new));
    g_string_append_c(out, '\n');
}

/* One of the two may be NULL. Both are files, or both links. */
static gboolean
append_file(GString *out, WsStore *store, const char *path, const WsEntry *old, const WsEntry *new,
            GError **error)
{
    gboolean has_both = old != NULL && new != NULL;
    gboolean is_same =
        has_both && S_ISLNK(old->mode) && g_str_equal(old->link_target, new->link_target);
    if (has_both && S_ISREG(old->mode) && !ws_file_compare(store, old, new, &is_same, error))
        return FALSE;
    if (!is_same || git_mode(old) != git_mode(new))
        append_header(out, path, old, new);
    if (is_same)
        return TRUE;

    g_autofree char *before = NULL;
    g_autofree char *after = NULL;
    if (!ws_file_load_text(store, old, &before, error) ||
        !ws_file_load_text(store, new, &after, error))
        return FALSE;
    g_autofree char *a = old != NULL ? quote("a/", path) : g_strdup("/dev/null");
    g_autofree char *b = new != NULL ? quote("b/", path) : g_strdup("/dev/null");
    if (before == NULL || after == NULL) {
        g_string_append_printf(out, "Binary files %s and %s differ\n", a, b);
        return TRUE;
    }
    append_index(out, old, before, new, after);
    if (!g_str_equal(before, after))
        g_string_append_printf(out, "--- %s\n+++ %s\n", a, b);
    return ws_lines_append_diff(out, before, after, error);
}

char *
ws_patch_format(WsStore *store, const WsChange *change, GError **error)
{
    const WsEntry *old = has_text(change->old) ? change->old : NULL;
    const WsEntry *new = has_text(change->new) ? change->new : NULL;
    g_autoptr(GString) out = g_string_new(NULL);
    append_note(out, change);
    if (old != NULL && new != NULL && S_ISLNK(old->mode) != S_ISLNK(new->mode) &&
        !append_file(out, store, change->path, g_steal_pointer(&old), NULL, error))
        return NULL;
    if ((old != NULL || new != NULL) && !append_file(out, store, change->path, old, new, error))
        return NULL;
    if (out->len == 0) {
        g_autofree char *name = quote("", change->path);
        g_string_printf(out, "# %s: only its time changed\n", name);
    }
    return g_string_free(g_steal_pointer(&out), FALSE);
}

gboolean
ws_patch_append_texts(GString *out, const char *path, const char *before, const char *after,
                      GError **error)
{
    g_autofree char *a = quote("a/", path);
    g_autofree char *b = quote("b/", path);
    g_string_append_printf(out, "diff --git %s %s\n--- %s\n+++ %s\n", a, b,
                           before != NULL ? a : "/dev/null", b);
    return ws_lines_append_diff(out, before != NULL ? before : "", after, error);
}
