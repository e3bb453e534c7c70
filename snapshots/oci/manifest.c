#include "snapshots/oci/manifest.h"

#include "common/json.h"
#include "snapshots/commit/commit.h"
#include "snapshots/failure.h"
#include "snapshots/oci/blob.h"
#include "snapshots/oci/reference.h"

#define MAX_INDEX_DEPTH 4
#define MAX_LAYERS 1024
#define MAX_LAYER_SIZE (G_GINT64_CONSTANT(1) << 50)
#define TAG_ANNOTATION "org.opencontainers.image.ref.name"
#define METADATA_LABEL "devcontainer.metadata"

static json_object *
parse(GBytes *document, GError **error)
{
    return ws_json_parse(g_bytes_get_data(document, NULL), g_bytes_get_size(document), error);
}

/* NULL unless @object is an object whose member @key has this @type. */
static json_object *
member_of(json_object *object, const char *key, json_type type)
{
    json_object *member = NULL;
    json_object_object_get_ex(object, key, &member);
    return json_object_is_type(member, type) ? member : NULL;
}

static const char *
string_of(json_object *object, const char *key)
{
    return json_object_get_string(member_of(object, key, json_type_string));
}

static char *
digest_of(json_object *descriptor, GError **error)
{
    const char *digest = string_of(descriptor, "digest");
    if (ws_digest_hex(digest) == NULL)
        return ws_fail_null(error, WS_ERROR_INVALID, "a digest is missing, or is not SHA-256");
    return g_strdup(digest);
}

static gboolean
is_this_platform(json_object *platform)
{
    return g_strcmp0(string_of(platform, "os"), "linux") == 0 &&
           g_strcmp0(string_of(platform, "architecture"), WS_ARCHITECTURE) == 0;
}

/* A variant asks more of the processor, so the plain one is preferred. */
static char *
choose_platform(json_object *manifests, GError **error)
{
    json_object *chosen = NULL;
    for (gsize i = 0; i < json_object_array_length(manifests); i++) {
        json_object *descriptor = json_object_array_get_idx(manifests, i);
        json_object *platform = member_of(descriptor, "platform", json_type_object);
        if (is_this_platform(platform) && string_of(platform, "variant") == NULL)
            return digest_of(descriptor, error);
        if (chosen == NULL && (platform == NULL || is_this_platform(platform)))
            chosen = descriptor;
    }
    if (chosen == NULL)
        return ws_fail_null(error, WS_ERROR_UNSUPPORTED, "it is not built for linux/%s",
                            WS_ARCHITECTURE);
    return digest_of(chosen, error);
}

static gboolean
add_layer(WsManifest *self, json_object *descriptor, GError **error)
{
    /* skopeo would fetch these from the host, wherever they point. */
    json_object *urls = member_of(descriptor, "urls", json_type_array);
    if (urls != NULL && json_object_array_length(urls) > 0)
        return ws_fail(error, WS_ERROR_UNSUPPORTED, "a layer is kept outside the image, at a URL");
    char *digest = digest_of(descriptor, error);
    if (digest == NULL)
        return FALSE;
    g_ptr_array_add(self->layers, digest);
    gint64 size = json_object_get_int64(member_of(descriptor, "size", json_type_int));
    self->size += CLAMP(size, 0, MAX_LAYER_SIZE);
    return TRUE;
}

static WsManifest *
parse_manifest(GBytes *document, json_object *root, GError **error)
{
    json_object *config = member_of(root, "config", json_type_object);
    json_object *layers = member_of(root, "layers", json_type_array);
    gsize count = layers == NULL ? 0 : json_object_array_length(layers);
    if (config == NULL || member_of(config, "urls", json_type_array) != NULL)
        return ws_fail_null(error, WS_ERROR_UNSUPPORTED,
                            "its manifest is not that of an OCI or Docker schema 2 image");
    if (count > MAX_LAYERS)
        return ws_fail_null(error, WS_ERROR_INVALID, "it has more than %d layers", MAX_LAYERS);

    g_autoptr(WsManifest) self = g_new0(WsManifest, 1);
    self->digest = ws_blob_digest(document);
    self->layers = g_ptr_array_new_with_free_func(g_free);
    self->config = digest_of(config, error);
    if (self->config == NULL)
        return NULL;
    for (gsize i = 0; i < count; i++) {
        if (!add_layer(self, json_object_array_get_idx(layers, i), error))
            return NULL;
    }
    return g_steal_pointer(&self);
}

WsManifest *
ws_manifest_resolve(GBytes *document, WsManifestFetch fetch, gconstpointer data, GError **error)
{
    g_autoptr(GBytes) current = g_bytes_ref(document);
    for (guint depth = 0; depth <= MAX_INDEX_DEPTH; depth++) {
        g_autoptr(json_object) root = parse(current, error);
        if (root == NULL)
            return NULL;
        json_object *manifests = member_of(root, "manifests", json_type_array);
        if (manifests == NULL)
            return parse_manifest(current, root, error);

        g_autofree char *digest = choose_platform(manifests, error);
        g_bytes_unref(current);
        current = digest == NULL ? NULL : fetch(data, digest, error);
        if (current == NULL)
            return NULL;
    }
    return ws_fail_null(error, WS_ERROR_INVALID, "its indexes are nested too deeply");
}

void
ws_manifest_free(WsManifest *self)
{
    g_free(self->digest);
    g_free(self->config);
    g_ptr_array_unref(self->layers);
    g_free(self);
}

char *
ws_manifest_find_tag(GBytes *index, const char *tag, GError **error)
{
    g_autoptr(json_object) root = parse(index, error);
    if (root == NULL)
        return NULL;
    json_object *manifests = member_of(root, "manifests", json_type_array);
    gsize count = manifests == NULL ? 0 : json_object_array_length(manifests);
    if (tag == NULL && count > 1)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "the layout holds several images; choose one with oci:DIR:TAG");

    for (gsize i = 0; i < count; i++) {
        json_object *descriptor = json_object_array_get_idx(manifests, i);
        json_object *annotations = member_of(descriptor, "annotations", json_type_object);
        if (tag == NULL || g_strcmp0(string_of(annotations, TAG_ANNOTATION), tag) == 0)
            return digest_of(descriptor, error);
    }
    return ws_fail_null(error, WS_ERROR_NOT_FOUND, "the layout has no such image");
}

/* A wrong type counts as none, since images with one are in users' stores. Docker takes a string
 * for a list of one. */
static GStrv
words_of(json_object *settings, const char *key)
{
    if (string_of(settings, key) != NULL)
        return g_strdupv((char *[]){(char *)string_of(settings, key), NULL});
    g_auto(WsJsonReader) reader = ws_json_reader(settings);
    g_auto(GStrv) words = ws_json_read_strv(&reader, key);
    return reader.error == NULL && words != NULL && *words != NULL ? g_steal_pointer(&words) : NULL;
}

WsImage *
ws_image_parse_config(const char *config, GError **error)
{
    g_autoptr(json_object) root = ws_json_parse(config, strlen(config), error);
    if (root == NULL)
        return NULL;
    if (!is_this_platform(root)) {
        const char *os = string_of(root, "os");
        const char *architecture = string_of(root, "architecture");
        return ws_fail_null(error, WS_ERROR_UNSUPPORTED,
                            "it is built for %.20s/%.20s, not linux/%s", os ? os : "unknown",
                            architecture ? architecture : "unknown", WS_ARCHITECTURE);
    }

    json_object *settings = member_of(root, "config", json_type_object);
    g_auto(WsJsonReader) reader = ws_json_reader(settings);
    g_autoptr(WsImage) image = g_new0(WsImage, 1);
    image->user = ws_json_read_string(&reader, "User");
    image->env = ws_json_read_strv(&reader, "Env");
    image->metadata = g_strdup(
        string_of(ws_json_read_member(&reader, "Labels", json_type_object), METADATA_LABEL));
    image->entrypoint = words_of(settings, "Entrypoint");
    image->command = words_of(settings, "Cmd");
    const char *folder = string_of(settings, "WorkingDir");
    image->folder = g_strcmp0(folder, "") == 0 ? NULL : g_strdup(folder);
    if (g_strcmp0(image->user, "") == 0)
        g_clear_pointer(&image->user, g_free);
    if (image->env == NULL)
        image->env = g_new0(char *, 1);
    return ws_json_reader_finish(&reader, error) ? g_steal_pointer(&image) : NULL;
}
