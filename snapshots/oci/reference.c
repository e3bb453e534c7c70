#include "snapshots/oci/reference.h"

#include <gio/gio.h>
#include <string.h>

#include "common/error.h"

#define LAYOUT_PREFIX "oci:"
#define ARCHIVE_PREFIX "docker-archive:"
#define DIGEST_PREFIX "sha256:"
#define DEFAULT_REGISTRY "docker.io"
#define MAX_REGISTRY_REFERENCE 512

/* The grammar of the OCI distribution specification. A first part is a host only if it has a dot
 * or a port, or is "localhost". */
#define LABEL "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?"
#define HOST "(?<host>localhost|" LABEL "(?:(?:\\." LABEL ")+|(?=:)))(?<port>:[0-9]{1,5})?"
#define PART "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*"
#define REGISTRY_NAME                                                                              \
    "\\A(?:" HOST "/)?(?<repository>" PART "(?:/" PART ")*)"                                       \
    "(?::(?<tag>[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}))?(?:@(?<digest>sha256:[0-9a-f]{64}))?\\z"

const char *
ws_digest_hex(const char *digest)
{
    if (digest == NULL || !g_str_has_prefix(digest, DIGEST_PREFIX))
        return NULL;
    const char *hex = digest + strlen(DIGEST_PREFIX);
    return strlen(hex) == 64 && strspn(hex, "0123456789abcdef") == 64 ? hex : NULL;
}

/* NULL if that part is absent. */
static char *
fetch_part(const GMatchInfo *match, const char *name)
{
    g_autofree char *part = g_match_info_fetch_named(match, name);
    return part == NULL || part[0] == '\0' ? NULL : g_steal_pointer(&part);
}

static gboolean
is_loopback(const char *host)
{
    g_autoptr(GInetAddress) address = g_inet_address_new_from_string(host);
    return g_str_equal(host, "localhost") ||
           (address != NULL && g_inet_address_get_is_loopback(address));
}

static gboolean
parse_registry_name(WsReference *self, const char *text)
{
    g_autoptr(GRegex) grammar = g_regex_new(REGISTRY_NAME, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (strlen(text) > MAX_REGISTRY_REFERENCE || !g_regex_match(grammar, text, 0, &match))
        return FALSE;

    g_autofree char *named_host = fetch_part(match, "host");
    g_autofree char *port = fetch_part(match, "port");
    g_autofree char *repository = fetch_part(match, "repository");
    const char *host = named_host == NULL ? DEFAULT_REGISTRY : named_host;
    gboolean is_official = g_str_equal(host, DEFAULT_REGISTRY) && strchr(repository, '/') == NULL;
    self->location = g_strconcat(host, port == NULL ? "" : port, is_official ? "/library/" : "/",
                                 repository, NULL);
    self->is_loopback = is_loopback(host);
    self->digest = fetch_part(match, "digest");
    if (self->digest == NULL) {
        g_autofree char *tag = fetch_part(match, "tag");
        self->tag = g_strdup(tag == NULL ? "latest" : tag);
    }
    return TRUE;
}

static gboolean
parse_path(WsReference *self, WsReferenceKind kind, const char *text)
{
    g_auto(GStrv) parts = g_strsplit(text, ":", 2);
    if (parts[0] == NULL || parts[0][0] == '\0')
        return FALSE;
    self->kind = kind;
    self->location = g_canonicalize_filename(parts[0], NULL);
    self->tag = g_strdup(parts[1]);
    return self->tag == NULL || (kind == WS_REFERENCE_LAYOUT && self->tag[0] != '\0');
}

WsReference *
ws_reference_parse(const char *text, GError **error)
{
    g_autoptr(WsReference) self = g_new0(WsReference, 1);
    gboolean valid = FALSE;
    if (g_str_has_prefix(text, LAYOUT_PREFIX))
        valid = parse_path(self, WS_REFERENCE_LAYOUT, text + strlen(LAYOUT_PREFIX));
    else if (g_str_has_prefix(text, ARCHIVE_PREFIX))
        valid = parse_path(self, WS_REFERENCE_ARCHIVE, text + strlen(ARCHIVE_PREFIX));
    else
        valid = parse_registry_name(self, text);
    if (!valid)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "\"%.200s\" is not an image: expected [HOST/]NAME[:TAG][@DIGEST], "
                            "oci:DIR[:TAG] or docker-archive:FILE",
                            text);
    return g_steal_pointer(&self);
}

void
ws_reference_free(WsReference *self)
{
    g_free(self->location);
    g_free(self->tag);
    g_free(self->digest);
    g_free(self);
}

char *
ws_reference_format(const WsReference *self, const char *digest)
{
    static const char *const prefixes[] = {
        [WS_REFERENCE_REGISTRY] = "docker://",
        [WS_REFERENCE_LAYOUT] = LAYOUT_PREFIX,
        [WS_REFERENCE_ARCHIVE] = ARCHIVE_PREFIX,
    };
    const char *pinned = digest != NULL ? digest : self->digest;
    if (self->kind == WS_REFERENCE_REGISTRY && pinned != NULL)
        return g_strconcat(prefixes[self->kind], self->location, "@", pinned, NULL);
    return g_strconcat(prefixes[self->kind], self->location, self->tag == NULL ? NULL : ":",
                       self->tag, NULL);
}
