#include "guest/server/trust.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"

/* update-ca-certificates keeps what is here when it makes the first bundle anew. */
#define OWN_FILE "/usr/local/share/ca-certificates/workspaced.crt"

/* Debian and Alpine, Fedora, SUSE. */
static const char *const bundles[] = {"/etc/ssl/certs/ca-certificates.crt",
                                      "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/ca-bundle.pem"};

static const char *
find_bundle(void)
{
    for (gsize i = 0; i < G_N_ELEMENTS(bundles); i++) {
        if (g_file_test(bundles[i], G_FILE_TEST_IS_REGULAR))
            return bundles[i];
    }
    return bundles[0];
}

/* Up to @size of the last bytes of the file. */
static char *
read_end(int fd, gsize size)
{
    char *end = g_malloc0(size + 1);
    off_t start = MAX(lseek(fd, 0, SEEK_END) - (off_t)size, 0);
    if (pread(fd, end, size, start) < 0)
        *end = '\0';
    return end;
}

static gboolean
holds(const char *path, const char *certificate)
{
    g_autofree char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) && strstr(text, certificate) != NULL;
}

/* A bundle is long, and this is part of every boot: so all of it is read only if it must be. */
static gboolean
add_to(const char *path, const char *certificate, gboolean is_new, GError **error)
{
    ws_autofd int reader = g_file_test(path, G_FILE_TEST_IS_REGULAR)
                               ? open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC)
                               : -1;
    g_autofree char *end = read_end(reader, strlen(certificate));
    if (g_str_equal(end, certificate) || (!is_new && reader >= 0 && holds(path, certificate)))
        return TRUE;
    g_autofree char *folder = g_path_get_dirname(path);
    g_mkdir_with_parents(folder, 0755);
    gboolean is_mid_line = *end != '\0' && !g_str_has_suffix(end, "\n");
    g_autofree char *text = g_strconcat(is_mid_line ? "\n" : "", certificate, NULL);
    ws_autofd int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK | O_CLOEXEC, 0644);
    return (fd >= 0 && ws_fd_write_all(fd, text, strlen(text))) ||
           ws_fail_errno(error, "cannot write %s", path);
}

gboolean
ws_trust_install(const char *certificate, gboolean is_new, GError **error)
{
    return *certificate == '\0' || (add_to(find_bundle(), certificate, is_new, error) &&
                                    add_to(OWN_FILE, certificate, is_new, error));
}

void
ws_trust_set_environment(void)
{
    if (!g_file_test(OWN_FILE, G_FILE_TEST_EXISTS))
        return;
    const char *bundle = find_bundle();
    setenv("SSL_CERT_FILE", bundle, TRUE);
    setenv("REQUESTS_CA_BUNDLE", bundle, TRUE);
    setenv("NODE_EXTRA_CA_CERTS", OWN_FILE, TRUE);
}
