#include "devcontainer/names.h"

#include <limits.h>
#include <string.h>

#include "common/image-name.h"

/* The grammar of the OCI distribution specification. */
#define HOST "([a-zA-Z0-9][a-zA-Z0-9.-]*|\\[[0-9a-fA-F:]+\\])(:[0-9]+)?"
#define COMPONENT "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"
#define TAG "[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}"
#define DIGEST "[a-z0-9]+:[0-9a-f]{32,}"
#define IMAGE "^(" HOST "/)?" COMPONENT "(/" COMPONENT ")*(:" TAG ")?(@" DIGEST ")?\\z"
#define MAX_IMAGE_LENGTH 600

gboolean
ws_has_control_character(const char *text)
{
    while (*text != '\0' && !g_ascii_iscntrl(*text))
        text++;
    return *text != '\0';
}

gboolean
ws_is_folder_name(const char *name)
{
    return *name != '\0' && strlen(name) <= NAME_MAX && strchr(name, '/') == NULL &&
           strcmp(name, ".") != 0 && strcmp(name, "..") != 0 && !ws_has_control_character(name);
}

char *
ws_normal_path(const char *path)
{
    if (*path != '/' || strlen(path) >= PATH_MAX || ws_has_control_character(path))
        return NULL;
    /* GLib would keep two slashes at the start, as POSIX allows. */
    return g_canonicalize_filename(path + strspn(path, "/") - 1, "/");
}

gboolean
ws_is_normal_path(const char *path)
{
    g_autofree char *normal = ws_normal_path(path);
    return g_strcmp0(normal, path) == 0;
}

gboolean
ws_is_source_path(const char *path)
{
    g_autofree char *absolute = g_strconcat("/", path, NULL);
    return g_str_equal(path, ".") || (*path != '\0' && ws_is_normal_path(absolute));
}

const char *
ws_path_below(const char *path, const char *folder)
{
    if (strcmp(folder, "/") == 0)
        return path + 1;
    if (!g_str_has_prefix(path, folder))
        return NULL;
    const char *rest = path + strlen(folder);
    return *rest == '\0' ? rest : *rest == '/' ? rest + 1 : NULL;
}

gboolean
ws_is_source_target(const char *path)
{
    return strcmp(path, "/") != 0 && ws_path_below(path, "/proc") == NULL &&
           ws_path_below(path, "/sys") == NULL && ws_path_below(path, "/dev") == NULL;
}

gboolean
ws_is_host_image(const char *image)
{
    /* skopeo's transports. "docker:" is left out: docker:dind is an image in a registry. */
    static const char *const transports[] = {
        "containers-storage:",
        "dir:",
        "docker-archive:",
        "docker-daemon:",
        "oci:",
        "oci-archive:",
        "ostree:",
        "sif:",
        "tarball:",
    };
    for (gsize i = 0; i < G_N_ELEMENTS(transports); i++) {
        if (g_str_has_prefix(image, transports[i]))
            return TRUE;
    }
    return ws_image_is_upload(image);
}

gboolean
ws_is_registry_image(const char *image)
{
    return strlen(image) <= MAX_IMAGE_LENGTH && !ws_is_host_image(image) &&
           g_regex_match_simple(IMAGE, image, G_REGEX_RAW, 0);
}

gboolean
ws_is_service_name(const char *name)
{
    return g_regex_match_simple("^[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,252}\\z", name, G_REGEX_RAW, 0);
}

gboolean
ws_is_sysctl(const char *entry)
{
    return strlen(entry) < PATH_MAX && !ws_has_control_character(entry) &&
           g_regex_match_simple("^[a-zA-Z0-9_-]+(\\.[a-zA-Z0-9_-]+)+=", entry, G_REGEX_RAW, 0);
}

char *
ws_shell_word(const char *text)
{
    gboolean is_plain = g_regex_match_simple("^[\\w@/][\\w.:/-]*\\z", text, G_REGEX_RAW, 0);
    return is_plain ? g_strdup(text) : g_shell_quote(text);
}
