#include "common/ssh-key.h"

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "common/process.h"

char *
ws_ssh_key_normalise(const char *line, GError **error)
{
    g_autoptr(GRegex) pattern = g_regex_new(
        "^([a-z][a-z0-9@.-]{1,80} [A-Za-z0-9+/]{16,8192}={0,2})(\\s|$)", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(pattern, line, 0, &match))
        return ws_fail_null(error, WS_ERROR_INVALID, "not an SSH public key, as in a .pub file");
    return g_match_info_fetch(match, 1);
}

static GBytes *
decode(const char *key)
{
    g_auto(GStrv) words = g_strsplit_set(key, " \t\r\n", 3);
    gsize size = 0;
    guchar *bytes = g_base64_decode(words[0] != NULL && words[1] != NULL ? words[1] : "", &size);
    return g_bytes_new_take(bytes, size);
}

gboolean
ws_ssh_key_check(const char *key, GError **error)
{
    g_autofree char *type = g_strndup(key, strcspn(key, " "));
    if (strstr(type, "-cert-") != NULL)
        return ws_fail(error, WS_ERROR_UNSUPPORTED,
                       "SSH certificates are not supported; give the plain key");
    g_autoptr(GBytes) data = decode(key);
    gsize size = 0;
    const guint8 *bytes = g_bytes_get_data(data, &size);
    guint32 length = GUINT32_TO_BE(strlen(type));
    return (size > sizeof length + strlen(type) && memcmp(bytes, &length, sizeof length) == 0 &&
            memcmp(bytes + sizeof length, type, strlen(type)) == 0) ||
           ws_fail(error, WS_ERROR_INVALID, "the key's data is not that of a key of the type %s",
                   type);
}

char *
ws_ssh_key_fingerprint(const char *key)
{
    g_autoptr(GBytes) data = decode(key);
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
    g_checksum_update(checksum, g_bytes_get_data(data, NULL), (gssize)g_bytes_get_size(data));
    guint8 digest[32];
    g_checksum_get_digest(checksum, digest, &(gsize){sizeof digest});
    g_autofree char *encoded = g_base64_encode(digest, sizeof digest);
    return g_strdup_printf("SHA256:%.*s", (int)strcspn(encoded, "="), encoded);
}

static gboolean
generate(const char *path, const char *public_path, GError **error)
{
    const char *argv[] = {"ssh-keygen", "-q",         "-t", "ed25519", "-N", "",
                          "-C",         "workspaced", "-f", path,      NULL};
    return ws_process_run(argv, NULL, NULL, error) && ws_sync_file(path, error) &&
           ws_sync_file(public_path, error);
}

char *
ws_ssh_key_ensure(const char *path, GError **error)
{
    g_autofree char *folder = g_path_get_dirname(path);
    if (!ws_make_folder(folder, error))
        return NULL;
    ws_autofd int lock = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (lock < 0 || flock(lock, LOCK_EX) < 0)
        return ws_fail_errno_null(error, "cannot lock %s", folder);

    g_autofree char *public_path = g_strconcat(path, ".pub", NULL);
    if (access(path, F_OK) < 0 && !generate(path, public_path, error))
        return NULL;
    g_autofree char *line = NULL;
    if (!g_file_get_contents(public_path, &line, NULL, error))
        return NULL;
    return ws_ssh_key_normalise(line, error);
}
