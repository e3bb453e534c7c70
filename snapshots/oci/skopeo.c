#include "snapshots/oci/skopeo.h"

#include <glib/gstdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "common/fd.h"
#include "common/process.h"
#include "common/registry-login.h"
#include "snapshots/failure.h"
#include "snapshots/oci/blob.h"

#define MANIFEST_TIMEOUT "--command-timeout=2m"
#define NEEDS_LOGIN                                                                                \
    "there is no such image, or it needs \"docker login\" or \"skopeo login\", and then, as a "    \
    "user of a server, --registry-login HOST"
#define PROGRESS_INTERVAL_US (100 * G_TIME_SPAN_MILLISECOND)

/* skopeo has one exit status for all failures, so they are told apart by their words. */
static const struct {
    const char *words;
    WsErrorCode code;
    const char *meaning;
} known_failures[] = {
    {"manifest unknown", WS_ERROR_NOT_FOUND, "the registry has no such image"},
    {"name unknown", WS_ERROR_NOT_FOUND, "the registry has no such image"},
    {"StatusCode: 404", WS_ERROR_NOT_FOUND, "the registry has no such image"},
    {"denied: ", WS_ERROR_NOT_FOUND, NEEDS_LOGIN},
    {"unauthorized", WS_ERROR_NOT_FOUND, NEEDS_LOGIN},
    {"igest did not match", WS_ERROR_CORRUPT, "a layer does not match its digest"},
    {"pinging container registry", WS_ERROR_UNAVAILABLE, NULL},
    {"deadline exceeded", WS_ERROR_UNAVAILABLE, NULL},
};

/* Takes the message out of a log line: time="..." level=fatal msg="...". Whatever stops skopeo from
 * opening an image, it starts by blaming the name. */
static char *
find_complaint(const char *said)
{
    g_autoptr(GRegex) line =
        g_regex_new(" msg=\"(?:Error parsing image name \\S+ )?(.*)\"\\z", G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(line, said, 0, &match))
        return g_strdup(said);
    g_autofree char *quoted = g_match_info_fetch(match, 1);
    g_auto(GStrv) parts = g_strsplit(quoted, "\\\"", -1);
    return g_strjoinv("\"", parts);
}

static gboolean
explain(const GError *failure, GError **error)
{
    g_autofree char *complaint = find_complaint(failure->message);
    for (gsize i = 0; i < G_N_ELEMENTS(known_failures); i++) {
        const char *meaning = known_failures[i].meaning;
        if (strstr(complaint, known_failures[i].words) != NULL)
            return ws_fail(error, known_failures[i].code, "%s", meaning ? meaning : complaint);
    }
    return ws_fail(error, failure->code, "%s", complaint);
}

static gboolean
is_for_user(const WsSkopeo *self)
{
    return self->access != NULL && self->access->owner != NULL;
}

/* HOST[:PORT]; NULL for a file. */
static char *
registry_of(const WsReference *reference)
{
    return reference->kind == WS_REFERENCE_REGISTRY
               ? g_strndup(reference->location, strcspn(reference->location, "/"))
               : NULL;
}

/* NULL if skopeo is to look in this account's files. */
static char *
format_logins(const WsSkopeo *self, gboolean *out_is_empty)
{
    g_autofree char *registry = registry_of(self->reference);
    if (registry == NULL)
        return NULL;
    const WsRegistryLogin *given =
        ws_registry_logins_get(self->access != NULL ? self->access->logins : NULL, registry);
    *out_is_empty = given == NULL && is_for_user(self);
    if (given != NULL || is_for_user(self))
        return ws_registry_login_format_file(given);
    g_autoptr(WsRegistryLogin) stored = ws_registry_login_ask_store(registry, self->cancellable);
    return stored != NULL ? ws_registry_login_format_file(stored) : NULL;
}

/* Beyond its --authfile, skopeo goes on to look in all of these. */
static GStrv
environment_without_logins(const WsSkopeo *self)
{
    static const char *const folders[] = {"HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME",
                                          "XDG_RUNTIME_DIR", "DOCKER_CONFIG"};
    GStrv env = g_environ_unsetenv(g_get_environ(), "REGISTRY_AUTH_FILE");
    for (gsize i = 0; i < G_N_ELEMENTS(folders); i++)
        env = g_environ_setenv(env, folders[i], self->scratch_folder, TRUE);
    return env;
}

static gboolean
admit(const WsSkopeo *self, GStrv *env, GError **error)
{
    const WsImageAccess *access = self->access;
    g_autofree char *registry = registry_of(self->reference);
    const char *proxy = NULL;
    if (registry != NULL && access != NULL && access->admit != NULL &&
        !access->admit(registry, &proxy, access->data, error))
        return FALSE;
    if (proxy != NULL) {
        *env = g_environ_unsetenv(g_environ_unsetenv(*env, "NO_PROXY"), "no_proxy");
        *env = g_environ_setenv(*env, "HTTP_PROXY", proxy, TRUE);
        *env = g_environ_setenv(*env, "HTTPS_PROXY", proxy, TRUE);
    }
    return TRUE;
}

/* @no_login is the command's option for sending none, which also keeps out the credential stores
 * that the host's settings name. */
static gboolean
run(const WsSkopeo *self, const char *const *words, const char *no_login, GBytes **out_stdout,
    GError **error)
{
    gboolean is_empty = FALSE;
    g_autofree char *logins = format_logins(self, &is_empty);
    ws_autofd int file = logins != NULL ? memfd_create("login", MFD_CLOEXEC) : -1;
    if (logins != NULL && (file < 0 || !ws_fd_write_all(file, logins, strlen(logins))))
        return ws_fail_errno(error, "cannot pass on the login");
    g_autofree char *option = g_strdup_printf("--authfile=/proc/%d/fd/%d", getpid(), file);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)words);
    if (logins != NULL)
        g_strv_builder_add_many(builder, option, is_empty ? no_login : NULL, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(builder);
    g_auto(GStrv) env = is_for_user(self) ? environment_without_logins(self) : g_get_environ();
    if (!admit(self, &env, error))
        return FALSE;

    g_autoptr(GError) failure = NULL;
    if (ws_process_run_with((const char *const *)argv, env, out_stdout, self->cancellable,
                            &failure))
        return TRUE;
    ws_error_adopt(&failure, WS_ERROR_FAILED);
    return explain(failure, error);
}

/* Saying "true" also overrides a registry that the host's settings call insecure. */
static char *
tls_option(const WsSkopeo *self, const char *name)
{
    return g_strconcat(name, self->reference->is_loopback ? "=false" : "=true", NULL);
}

static GBytes *
fetch_document(gconstpointer data, const char *digest, GError **error)
{
    const WsSkopeo *self = data;
    g_autofree char *source = ws_reference_format(self->reference, digest);
    g_autofree char *tls = tls_option(self, "--tls-verify");
    const char *argv[] = {
        "skopeo", "--tmpdir", self->scratch_folder, MANIFEST_TIMEOUT, "inspect", "--raw", tls,
        source,   NULL,
    };
    g_autoptr(GBytes) document = NULL;
    if (!run(self, argv, "--no-creds", &document, error) ||
        (digest != NULL && !ws_blob_check(document, digest, error)))
        return NULL;
    return g_steal_pointer(&document);
}

WsManifest *
ws_skopeo_find_manifest(const WsSkopeo *self, GError **error)
{
    const WsReference *reference = self->reference;
    if (reference->kind == WS_REFERENCE_ARCHIVE &&
        !g_file_test(reference->location, G_FILE_TEST_IS_REGULAR))
        return ws_fail_null(error, WS_ERROR_NOT_FOUND, "there is no such file");
    g_autoptr(GBytes) document = fetch_document(self, reference->digest, error);
    return document == NULL ? NULL : ws_manifest_resolve(document, fetch_document, self, error);
}

typedef struct {
    const WsSkopeo *skopeo;
    const char *const *argv;
    GError *error;
    GAsyncQueue *ended;
} Copy;

static gpointer
run_copy(gpointer data)
{
    Copy *copy = data;
    run(copy->skopeo, copy->argv, "--src-no-creds", NULL, &copy->error);
    g_async_queue_push(copy->ended, copy);
    return NULL;
}

static guint64
measure_folder(const char *path)
{
    guint64 size = 0;
    g_autoptr(GDir) folder = g_dir_open(path, 0, NULL);
    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *file = g_build_filename(path, name, NULL);
        GStatBuf status;
        if (g_stat(file, &status) == 0)
            size += status.st_size;
    }
    return size;
}

char *
ws_skopeo_fetch_blobs(const WsSkopeo *self, const WsManifest *manifest, const WsProgress *progress,
                      GError **error)
{
    g_autofree char *folder = g_build_filename(self->scratch_folder, "blobs", NULL);
    g_autofree char *source = ws_reference_format(self->reference, manifest->digest);
    g_autofree char *target = g_strconcat("dir:", folder, NULL);
    g_autofree char *tls = tls_option(self, "--src-tls-verify");
    const char *argv[] = {
        "skopeo", "--tmpdir", self->scratch_folder,
        "copy",   "--quiet",  "--retry-times=2",
        tls,      source,     target,
        NULL,
    };

    /* skopeo shows its progress only to a terminal, so this thread watches the folder grow. */
    g_autoptr(GAsyncQueue) ended = g_async_queue_new();
    Copy copy = {self, argv, NULL, ended};
    GThread *thread = g_thread_new("skopeo", run_copy, &copy);
    for (gboolean running = TRUE; running;) {
        running = g_async_queue_timeout_pop(ended, PROGRESS_INTERVAL_US) == NULL;
        guint64 done = measure_folder(folder);
        ws_progress_bytes(progress, "Fetching the image", MIN(done, manifest->size),
                          manifest->size);
    }
    g_thread_join(thread);

    if (copy.error == NULL)
        return g_steal_pointer(&folder);
    g_propagate_error(error, copy.error);
    return NULL;
}
