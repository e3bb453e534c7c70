#include "devcontainer/feature-reference.h"

#include <string.h>

#include "common/error.h"
#include "devcontainer/names.h"

#define MAX_LENGTH 2048
#define OFFICIAL "ghcr.io/devcontainers/features/"
#define FORMER_OWNER "ghcr.io/devcontainers-contrib/"
#define PRESENT_OWNER "ghcr.io/devcontainers-extra/"
#define WORD "[A-Za-z0-9_][A-Za-z0-9_.-]*"
#define RELEASE "\\A" WORD "/" WORD "/[A-Za-z0-9_-]+(@[A-Za-z0-9_][A-Za-z0-9_.+-]*)?\\z"

/* The ids from before there were registries, all of which mean version 1 of an official Feature. */
static const struct {
    const char *id;
    const char *successor; /* NULL if it has the same id */
    const char *option;
} old_ids[] = {
    {.id = "aws-cli"},
    {.id = "azure-cli"},
    {.id = "common", .successor = "common-utils"},
    {.id = "desktop-lite"},
    {.id = "docker-from-docker"},
    {.id = "docker-in-docker"},
    {.id = "dotnet"},
    {.id = "git"},
    {.id = "git-lfs"},
    {.id = "github-cli"},
    {.id = "golang", .successor = "go"},
    {.id = "gradle", .successor = "java", .option = "installGradle"},
    {.id = "java"},
    {.id = "jupyterlab", .successor = "python", .option = "installJupyterlab"},
    {.id = "kubectl-helm-minikube"},
    {.id = "maven", .successor = "java", .option = "installMaven"},
    {.id = "node"},
    {.id = "powershell"},
    {.id = "python"},
    {.id = "ruby"},
    {.id = "rust"},
    {.id = "sshd"},
    {.id = "terraform"},
};

gboolean
ws_feature_is_digest(const char *text)
{
    return g_regex_match_simple("\\Asha256:[0-9a-f]{64}\\z", text, G_REGEX_RAW, 0);
}

/* Ends @text at the first @separator, and gives what followed it. */
static char *
cut(char *text, char separator)
{
    char *found = strchr(text, separator);
    if (found == NULL)
        return NULL;
    *found = '\0';
    return g_strdup(found + 1);
}

/* Each of these gives what is wrong, or NULL. */

static const char *
parse_old_id(WsFeatureReference *self)
{
    for (gsize i = 0; i < G_N_ELEMENTS(old_ids); i++) {
        if (!g_str_equal(self->text, old_ids[i].id))
            continue;
        const char *successor = old_ids[i].successor;
        self->kind = WS_FEATURE_OCI;
        self->name = g_strconcat(OFFICIAL, successor != NULL ? successor : self->text, NULL);
        self->tag = g_strdup("1");
        self->option = old_ids[i].option;
        return NULL;
    }
    return "no Feature has that short id; give HOST/NAMESPACE/ID, or ./PATH for a folder";
}

static const char *
parse_local(WsFeatureReference *self, const char *config_path)
{
    if (*self->text == '/')
        return "its path is absolute; give it as ./PATH, from the config's folder";
    if (config_path == NULL || g_path_is_absolute(config_path))
        return "the config is outside the source, and so is the folder; move both into the source";

    /* ".." stops at the root, so the source is put where no path can name it again. */
    g_autofree char *folder = g_path_get_dirname(config_path);
    g_autofree char *path = g_build_filename("/\n", folder, self->text, NULL);
    g_autofree char *normal = g_canonicalize_filename(path, "/");
    const char *inside = ws_path_below(normal, "/\n");
    if (inside == NULL)
        return "its path leads out of the source; move the folder into it";
    self->kind = WS_FEATURE_LOCAL;
    self->name = g_strconcat(*inside == '\0' ? "." : "./", inside, NULL);
    return NULL;
}

static const char *
parse_url(WsFeatureReference *self)
{
    g_autoptr(GUri) uri = g_uri_parse(self->text, G_URI_FLAGS_ENCODED, NULL);
    if (uri == NULL || g_uri_get_host(uri) == NULL || *g_uri_get_host(uri) == '\0' ||
        !g_strv_contains((const char *[]){"https", "http", NULL}, g_uri_get_scheme(uri)))
        return "a tarball's URL must be https://HOST/PATH";
    if (g_uri_get_userinfo(uri) != NULL)
        return "its URL holds a login, which the image would keep; use a private registry";
    self->kind = WS_FEATURE_TARBALL;
    self->name = g_strdup(self->text);
    return NULL;
}

static const char *
parse_oci(WsFeatureReference *self)
{
    g_autofree char *text = g_ascii_strdown(self->text, -1);
    gboolean is_valid = ws_is_registry_image(text);
    self->digest = cut(text, '@');
    if (!is_valid || (self->digest != NULL && !ws_feature_is_digest(self->digest)))
        return "expected HOST/NAMESPACE/ID, and then :TAG, @sha256:DIGEST or nothing";
    g_autofree char *tag = cut(strrchr(text, '/'), ':');
    if (self->digest == NULL)
        self->tag = g_strdup(tag != NULL ? tag : "latest");
    self->kind = WS_FEATURE_OCI;
    self->name = g_str_has_prefix(text, FORMER_OWNER)
                     ? g_strconcat(PRESENT_OWNER, text + strlen(FORMER_OWNER), NULL)
                     : g_strdup(text);
    return NULL;
}

static const char *
parse_release(WsFeatureReference *self)
{
    if (!g_regex_match_simple(RELEASE, self->text, G_REGEX_RAW, 0))
        return "expected HOST/NAMESPACE/ID[:TAG], ./PATH, a URL, or OWNER/REPOSITORY/ID[@TAG]";
    self->kind = WS_FEATURE_RELEASE;
    self->name = g_strdup(self->text);
    self->tag = cut(self->name, '@');
    if (self->tag == NULL)
        self->tag = g_strdup("latest");
    return NULL;
}

static const char *
parse(WsFeatureReference *self, const char *config_path)
{
    const char *text = self->text;
    if (strlen(text) > MAX_LENGTH || ws_has_control_character(text))
        return "it is too long, or has a control character";
    if (strchr(text, '/') == NULL)
        return parse_old_id(self);
    if (*text == '/' || g_str_has_prefix(text, "./") || g_str_has_prefix(text, "../"))
        return parse_local(self, config_path);
    if (strstr(text, "://") != NULL)
        return parse_url(self);
    gboolean has_host = text[strcspn(text, ".:/")] != '/' || g_str_has_prefix(text, "localhost/");
    return has_host ? parse_oci(self) : parse_release(self);
}

WsFeatureReference *
ws_feature_reference_parse(const char *text, const char *config_path, GError **error)
{
    g_autoptr(WsFeatureReference) self = g_new0(WsFeatureReference, 1);
    self->text = g_strdup(text);
    const char *mistake = parse(self, config_path);
    if (mistake != NULL)
        return ws_fail_null(error, WS_ERROR_INVALID, "\"%.200s\" cannot name a Feature: %s", text,
                            mistake);
    return g_steal_pointer(&self);
}

void
ws_feature_reference_free(WsFeatureReference *reference)
{
    g_free(reference->text);
    g_free(reference->name);
    g_free(reference->tag);
    g_free(reference->digest);
    g_free(reference);
}

char *
ws_feature_reference_format(const WsFeatureReference *reference)
{
    if (reference->digest != NULL)
        return g_strconcat(reference->name, "@", reference->digest, NULL);
    if (reference->tag == NULL)
        return g_strdup(reference->name);
    return g_strconcat(reference->name, reference->kind == WS_FEATURE_OCI ? ":" : "@",
                       reference->tag, NULL);
}

GStrv
ws_feature_reference_urls(const WsFeatureReference *reference)
{
    GStrv urls = g_new0(char *, 3);
    if (reference->kind == WS_FEATURE_TARBALL) {
        urls[0] = g_strdup(reference->name);
        return urls;
    }
    g_autofree char *repository = g_path_get_dirname(reference->name);
    g_autofree char *id = g_path_get_basename(reference->name);
    g_autofree char *folder =
        g_str_equal(reference->tag, "latest")
            ? g_strdup_printf("https://github.com/%s/releases/latest/download", repository)
            : g_strdup_printf("https://github.com/%s/releases/download/%s", repository,
                              reference->tag);
    urls[0] = g_strdup_printf("%s/%s.tgz", folder, id);
    urls[1] = g_strdup_printf("%s/devcontainer-feature-%s.tgz", folder, id);
    return urls;
}
