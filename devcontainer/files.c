#include "devcontainer/files.h"

#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "common/error.h"
#include "devcontainer/beneath.h"
#include "devcontainer/encoding.h"
#include "devcontainer/tar-member.h"

#define MAX_TEXT_SIZE (1024 * 1024)
#define MAX_LINKS_FOLLOWED 40

struct WsFiles {
    char *root; /* NULL for a tar file */
    int fd;
    WsMember *top; /* once it is read */
};

WsFiles *
ws_files_of_folder(const char *folder, GError **error)
{
    WsFiles files = {ws_real_path(folder, error), -1, NULL};
    return files.root != NULL ? g_memdup2(&files, sizeof files) : NULL;
}

WsFiles *
ws_files_of_tar(int fd)
{
    return g_memdup2(&(WsFiles){NULL, fd, NULL}, sizeof(WsFiles));
}

void
ws_files_free(WsFiles *files)
{
    g_clear_pointer(&files->top, ws_member_free);
    g_free(files->root);
    g_free(files);
}

/* Whether there is anything at @place, which has no link before its last name. */
static gboolean
look_at(const WsFiles *files, const char *place, char **out_link_target)
{
    if (files->root != NULL) {
        g_autofree char *full = g_build_filename(files->root, place, NULL);
        *out_link_target = g_file_read_link(full, NULL);
        return ws_beneath_exists(files->root, place);
    }
    const WsMember *member = ws_member_find(files->top, place);
    *out_link_target = member != NULL ? g_strdup(member->link_target) : NULL;
    return member != NULL;
}

typedef struct {
    const WsFiles *files;
    const char *path; /* as it was asked for */
    GString *place;   /* ".", and each name so far after a slash */
    guint links_followed;
} Resolver;

static gboolean follow(Resolver *self, const char *path, GError **error);

static gboolean
fail_outside(const Resolver *self, GError **error)
{
    return ws_fail(error, WS_ERROR_DENIED, "%s leads out of the source%s", self->path,
                   self->links_followed > 0 ? " through a symbolic link" : "");
}

static gboolean
enter(Resolver *self, const char *name, GError **error)
{
    GString *place = self->place;
    if (g_str_equal(name, "..")) {
        const char *slash = strrchr(place->str, '/');
        if (slash == NULL)
            return fail_outside(self, error);
        g_string_truncate(place, slash - place->str);
        return TRUE;
    }

    gsize length = place->len;
    g_string_append(g_string_append_c(place, '/'), name);
    g_autofree char *target = NULL;
    if (place->len >= PATH_MAX || !look_at(self->files, place->str, &target))
        return ws_fail(error, WS_ERROR_NOT_FOUND, "there is no %s in the source", self->path);
    if (target == NULL)
        return TRUE;
    if (++self->links_followed > MAX_LINKS_FOLLOWED)
        return ws_fail(error, WS_ERROR_INVALID, "%s leads into a loop of symbolic links",
                       self->path);
    g_string_truncate(place, length);
    return follow(self, target, error);
}

static gboolean
follow(Resolver *self, const char *path, GError **error)
{
    if (*path == '/')
        return fail_outside(self, error);
    g_auto(GStrv) names = g_strsplit(path, "/", -1);
    for (GStrv name = names; *name != NULL; name++) {
        if (**name != '\0' && !g_str_equal(*name, ".") && !enter(self, *name, error))
            return FALSE;
    }
    return TRUE;
}

/* @path with no link in it. A folder's links are followed here too, not by the kernel, so that it
 * gives the same answers as its tar file, and none that tells what the host has outside it. */
static char *
resolve(WsFiles *files, const char *path, GError **error)
{
    if (files->root == NULL && files->top == NULL &&
        (files->top = ws_member_read_all(files->fd, error)) == NULL)
        return NULL;
    g_autoptr(GString) place = g_string_new(".");
    if (!follow(&(Resolver){files, path, place, 0}, path, error))
        return NULL;
    return g_strdup(place->len > 1 ? place->str + strlen("./") : ".");
}

gboolean
ws_files_has(WsFiles *files, const char *path)
{
    g_autoptr(GError) error = NULL;
    g_autofree char *place = resolve(files, path, &error);
    return place != NULL || !g_error_matches(error, WS_ERROR, WS_ERROR_NOT_FOUND);
}

static const WsMember *
find_member(WsFiles *files, const char *path, guint32 type, GError **error)
{
    g_assert(files->root == NULL);
    g_autofree char *place = resolve(files, path, error);
    const WsMember *member = place != NULL ? ws_member_find(files->top, place) : NULL;
    if (member != NULL && (member->mode & S_IFMT) != type)
        return ws_fail_null(error, WS_ERROR_INVALID, "%s is not a %s", path,
                            type == S_IFDIR ? "folder" : "regular file");
    return member;
}

static GBytes *
read_start(WsFiles *files, const char *path, gsize limit, GError **error)
{
    if (files->root != NULL) {
        g_autofree char *place = resolve(files, path, error);
        return place != NULL ? ws_beneath_read(files->root, place, limit, error) : NULL;
    }
    const WsMember *file = find_member(files, path, S_IFREG, error);
    return file != NULL ? ws_member_read(files->fd, file, limit, error) : NULL;
}

GBytes *
ws_files_read(WsFiles *files, const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = read_start(files, path, MAX_TEXT_SIZE + 1, error);
    if (bytes != NULL && g_bytes_get_size(bytes) > MAX_TEXT_SIZE)
        return ws_fail_null(error, WS_ERROR_INVALID, "%s is larger than 1 MiB", path);
    return g_steal_pointer(&bytes);
}

char *
ws_files_read_text(WsFiles *files, const char *path, GError **error)
{
    g_autoptr(GBytes) bytes = ws_files_read(files, path, error);
    return bytes != NULL ? ws_decode_text_file(path, bytes, error) : NULL;
}

static gboolean
list_link(const WsMember *member, const char *path, gpointer links, GError **error)
{
    if (member->link_target != NULL)
        g_strv_builder_add(links, path);
    return TRUE;
}

GStrv
ws_files_list_links(WsFiles *files, const char *folder, GError **error)
{
    const WsMember *top = find_member(files, folder, S_IFDIR, error);
    g_autoptr(GStrvBuilder) links = g_strv_builder_new();
    return top != NULL && ws_member_walk(top, list_link, links, error) ? g_strv_builder_end(links)
                                                                       : NULL;
}

typedef struct {
    int fd;
    WsFileFilter filter;
    gconstpointer data;
    GChecksum *sum;
    GHashTable *hashes; /* by a member's offset, so that hard links are read once */
} Digester;

static gboolean
digest_member(const WsMember *member, const char *path, gpointer data, GError **error)
{
    Digester *self = data;
    if (self->filter != NULL && !self->filter(path, self->data))
        return TRUE;
    char *content = member->link_target;
    if (S_ISREG(member->mode) &&
        (content = g_hash_table_lookup(self->hashes, &member->offset)) == NULL) {
        if ((content = ws_member_hash(self->fd, member, error)) == NULL)
            return FALSE;
        g_hash_table_insert(self->hashes, (gpointer)&member->offset, content);
    }
    g_autofree char *rest = g_strdup_printf("%o %s", member->mode, content ? content : "");
    g_checksum_update(self->sum, (const guchar *)path, (gssize)strlen(path) + 1);
    g_checksum_update(self->sum, (const guchar *)rest, (gssize)strlen(rest) + 1);
    return TRUE;
}

char *
ws_files_digest(WsFiles *files, const char *folder, WsFileFilter filter, gconstpointer data,
                GError **error)
{
    const WsMember *top = find_member(files, folder, S_IFDIR, error);
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    g_autoptr(GHashTable) hashes = g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, g_free);
    Digester digester = {files->fd, filter, data, sum, hashes};
    if (top == NULL || !ws_member_walk(top, digest_member, &digester, error))
        return NULL;
    return g_strdup(g_checksum_get_string(sum));
}

gboolean
ws_files_pack(WsFiles *files, const char *folder, int fd, GError **error)
{
    const WsMember *top = find_member(files, folder, S_IFDIR, error);
    return top != NULL && ws_member_pack(files->fd, top, fd, error);
}
