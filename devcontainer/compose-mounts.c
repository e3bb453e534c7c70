/* Volumes, binds, secrets and configs. Every service's binds follow the rules for a config's. A
 * volume that the workspace has is a folder of its disk; the others are Docker's. */
#include <string.h>

#include "devcontainer/compose-model.h"
#include "devcontainer/lists.h"
#include "devcontainer/mount-request.h"

static json_object *
add_volume(json_object *service, const char *type, const char *source, const char *target)
{
    json_object *volume = json_object_new_object();
    ws_json_set_string(volume, "type", type);
    if (source != NULL)
        ws_json_set_string(volume, "source", source);
    ws_json_set_string(volume, "target", target);
    json_object_array_add(ws_model_ensure(service, "volumes", json_type_array), volume);
    return volume;
}

static json_object *
top_level(const WsModel *model, const char *key)
{
    return ws_model_ensure(model->root, key, json_type_object);
}

static gboolean
has_target(json_object *service, const char *target)
{
    g_autoptr(GPtrArray) volumes = ws_model_items(service, "volumes");
    for (guint i = 0; i < volumes->len; i++) {
        if (ws_model_is(volumes->pdata[i], "target", target))
            return TRUE;
    }
    return FALSE;
}

static void
copy_volumes(const WsModel *model, const char *lender, json_object *service, gboolean is_read_only)
{
    g_autoptr(GPtrArray) volumes =
        ws_model_items(ws_model_object(model->services, lender), "volumes");
    for (guint i = 0; i < volumes->len; i++) {
        json_object *volume = volumes->pdata[i];
        const char *target = ws_model_text(volume, "target");
        if (target == NULL || ws_model_is(volume, "type", "tmpfs") || has_target(service, target))
            continue;
        if (ws_model_text(volume, "source") == NULL) {
            g_autofree char *name = g_strdup_printf("%s-%08x", lender, g_str_hash(target));
            ws_json_set_string(volume, "source", name);
            ws_model_ensure(top_level(model, "volumes"), name, json_type_object);
        }
        json_object *copy = NULL;
        json_object_deep_copy(volume, &copy, NULL);
        if (is_read_only)
            ws_json_set_bool(copy, "read_only", TRUE);
        json_object_array_add(ws_model_ensure(service, "volumes", json_type_array), copy);
    }
}

/* Docker can do this only from one container to another. */
static void
spell_out_volumes_from(const WsModel *model, const char *name)
{
    json_object *service = ws_model_object(model->services, name);
    g_auto(GStrv) sources = ws_model_words(service, "volumes_from");
    ws_model_remove(service, WS_KEYS("volumes_from"));
    for (GStrv source = sources; *source != NULL; source++) {
        g_autofree char *lender = g_strndup(*source, strcspn(*source, ":"));
        if (ws_model_object(model->services, lender) == NULL)
            ws_model_warn(model, name, "\"%s\" in volumes_from is no service, and was skipped",
                          *source);
        else if (ws_model_is_own(model, name) || ws_model_is_own(model, lender))
            copy_volumes(model, lender, service, g_str_has_suffix(*source, ":ro"));
        else
            json_object_array_add(ws_model_ensure(service, "volumes_from", json_type_array),
                                  json_object_new_string(*source));
    }
}

/* Compose writes the content of a config into a container, and has no such form for a secret. */
static void
add_content(const WsModel *model, json_object *service, json_object *use, const char *target,
            const char *content)
{
    g_autofree char *key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, content, -1);
    json_object *config = ws_model_ensure(top_level(model, "configs"), key, json_type_object);
    ws_json_set_string(config, "content", content);
    ws_json_set_string(use, "source", key);
    ws_json_set_string(use, "target", target);
    json_object_array_add(ws_model_ensure(service, "configs", json_type_array),
                          json_object_get(use));
}

static void
place_file(const WsModel *model, const char *name, json_object *use, json_object *definitions,
           const char *folder)
{
    json_object *service = ws_model_object(model->services, name);
    const char *source = ws_model_text(use, "source");
    const char *given =
        ws_model_text(use, "target") != NULL ? ws_model_text(use, "target") : source;
    if (source == NULL)
        return;
    g_autofree char *target = g_canonicalize_filename(given, folder);
    json_object *definition = ws_model_object(definitions, source);
    const char *file = ws_model_text(definition, "file");
    const char *variable = ws_model_text(definition, "environment");
    const char *content = variable != NULL ? g_environ_getenv(model->plan->local_env, variable)
                                           : ws_model_text(definition, "content");
    if (file != NULL)
        ws_json_set_bool(add_volume(service, "bind", file, target), "read_only", TRUE);
    else if (ws_model_is_own(model, name) || (variable == NULL && content == NULL))
        ws_model_warn(model, name, "%s was skipped; give \"%s\" a file in the source", target,
                      source);
    else if (content == NULL)
        ws_model_warn(model, name, "%s was skipped; to pass its value in, use --env %s", target,
                      variable);
    else if (*content != '\0')
        add_content(model, service, use, target, content);
}

/* The definitions that are left name no path, so Compose has none to look for in the workspace. */
static void
spell_out_files(const WsModel *model, GStrv names, const char *kind, const char *folder)
{
    g_autoptr(json_object) definitions = json_object_get(ws_model_object(model->root, kind));
    ws_model_remove(model->root, WS_KEYS(kind));
    for (; *names != NULL; names++) {
        json_object *service = ws_model_object(model->services, *names);
        G_GNUC_UNUSED g_autoptr(json_object) kept =
            json_object_get(json_object_object_get(service, kind));
        g_autoptr(GPtrArray) uses = ws_model_items(service, kind);
        ws_model_remove(service, WS_KEYS(kind));
        for (guint i = 0; i < uses->len; i++)
            place_file(model, *names, uses->pdata[i], definitions, folder);
    }
}

/* The folder that a volume of the local driver binds, or NULL. */
static const char *
device_of(const WsModel *model, json_object *volume)
{
    json_object *options = ws_model_object(
        ws_model_object(top_level(model, "volumes"), ws_model_text(volume, "source")),
        "driver_opts");
    const char *flags = ws_model_text(options, "o");
    return ws_model_is(volume, "type", "volume") && flags != NULL && strstr(flags, "bind") != NULL
               ? ws_model_text(options, "device")
               : NULL;
}

static gboolean
is_bind(const WsModel *model, json_object *volume)
{
    return ws_model_is(volume, "type", "bind") || device_of(model, volume) != NULL;
}

/* Compose makes a bind's path absolute, but not always a device's. */
static char *
find_on_host(const WsModel *model, const char *path)
{
    const char *first = model->plan->compose->files[0];
    g_autofree char *folder = g_path_get_dirname(first != NULL ? first : ".");
    g_autofree char *project = g_build_filename(model->source_folder, folder, NULL);
    g_autofree char *absolute = path != NULL ? g_canonicalize_filename(path, project) : NULL;
    return ws_model_host_path(model, absolute);
}

static gboolean
resolve(const WsModel *model, const char *name, json_object *volume, WsMount **out_mount,
        GError **error)
{
    const char *device = device_of(model, volume);
    const char *source = device != NULL ? device : ws_model_text(volume, "source");
    g_autofree char *path = is_bind(model, volume) ? find_on_host(model, source) : NULL;
    /* The VM keeps UTC, like an image; and an empty folder cannot cover a file. */
    if (WS_IS_ONE_OF(path, "/etc/localtime", "/etc/timezone"))
        return TRUE;
    WsMountRequest request = {
        .type = device != NULL ? "bind" : ws_model_text(volume, "type"),
        .source = path != NULL ? path : source,
        .target = ws_model_text(volume, "target"),
        .subpath = ws_model_text(ws_model_object(volume, "volume"), "subpath"),
        .is_read_only = ws_model_flag(volume, "read_only", FALSE),
    };
    g_autofree char *where = g_strconcat("service ", name, NULL);
    return ws_mount_resolve(model->plan, &request, where, out_mount, error);
}

static gboolean
place_own(WsModel *model, GError **error)
{
    g_auto(GStrv) folders = ws_model_words(model->own, "tmpfs");
    for (GStrv folder = folders; *folder != NULL; folder++) {
        (*folder)[strcspn(*folder, ":")] = '\0';
        add_volume(model->own, "tmpfs", NULL, *folder);
    }
    g_autoptr(GPtrArray) volumes = ws_model_items(model->own, "volumes");
    for (guint i = 0; i < volumes->len; i++) {
        WsMount *mount = NULL;
        if (!resolve(model, model->plan->compose->service, volumes->pdata[i], &mount, error))
            return FALSE;
        if (mount != NULL)
            g_ptr_array_add(model->mounts, mount);
    }
    return TRUE;
}

/* The path that the workspace's Docker knows it by. */
static char *
path_of(const WsMount *mount)
{
    if (mount->kind == WS_MOUNT_DOCKER_SOCKET)
        return g_strdup(WS_COMPOSE_SOCKET);
    return g_build_filename(mount->kind == WS_MOUNT_SYSTEM ? "/" : WS_COMPOSE_VOLUMES, mount->place,
                            NULL);
}

static gboolean
place_other(const WsModel *model, const char *name, GError **error)
{
    json_object *service = ws_model_object(model->services, name);
    G_GNUC_UNUSED g_autoptr(json_object) kept =
        json_object_get(json_object_object_get(service, "volumes"));
    g_autoptr(GPtrArray) volumes = ws_model_items(service, "volumes");
    ws_model_remove(service, WS_KEYS("volumes"));
    for (guint i = 0; i < volumes->len; i++) {
        g_autoptr(WsMount) mount = NULL;
        if (!is_bind(model, volumes->pdata[i]))
            json_object_array_add(ws_model_ensure(service, "volumes", json_type_array),
                                  json_object_get(volumes->pdata[i]));
        else if (!resolve(model, name, volumes->pdata[i], &mount, error))
            return FALSE;
        if (mount == NULL)
            continue;
        g_autofree char *path = path_of(mount);
        json_object *bind = add_volume(service, "bind", path, mount->target);
        ws_json_set_bool(bind, "read_only", mount->is_read_only);
        ws_json_set_bool(ws_model_ensure(bind, "bind", json_type_object), "create_host_path", TRUE);
    }
    return TRUE;
}

static gboolean
has_volume(const GPtrArray *mounts, const char *name)
{
    for (guint i = 0; i < mounts->len; i++) {
        const WsMount *mount = mounts->pdata[i];
        const char *rest =
            mount->kind == WS_MOUNT_VOLUME ? ws_model_after(mount->place, name) : NULL;
        if (rest != NULL && (*rest == '\0' || *rest == '/'))
            return TRUE;
    }
    return FALSE;
}

/* One that is shared stays a volume to Docker, which so fills it from the image while it is empty.
 */
static void
define_volume(const WsModel *model, const char *name)
{
    json_object *volume = ws_model_ensure(top_level(model, "volumes"), name, json_type_object);
    gboolean is_shared = has_volume(model->mounts, name) || has_volume(model->plan->mounts, name);
    const char *type = ws_model_text(ws_model_object(volume, "driver_opts"), "type");
    const char *driver = ws_model_text(volume, "driver");
    if ((driver != NULL && !g_str_equal(driver, "local")) ||
        (type != NULL && !WS_IS_ONE_OF(type, "tmpfs", "none")))
        ws_plan_warn(model->plan,
                     "the volume %.200s starts empty, on the workspace's disk: its "
                     "driver and options were skipped",
                     name);
    if (g_strcmp0(type, "tmpfs") != 0 || is_shared)
        ws_model_remove(volume, WS_KEYS("driver_opts"));
    ws_model_remove(volume, WS_KEYS("external", "driver"));
    if (!is_shared)
        return;
    g_autofree char *path = g_build_filename(WS_COMPOSE_VOLUMES, name, NULL);
    json_object *options = ws_model_ensure(volume, "driver_opts", json_type_object);
    ws_json_set_string(options, "type", "none");
    ws_json_set_string(options, "o", "bind");
    ws_json_set_string(options, "device", path);
}

gboolean
ws_model_place_mounts(WsModel *model, GError **error)
{
    g_auto(GStrv) names = ws_model_keys(model->services);
    for (GStrv name = names; *name != NULL; name++)
        spell_out_volumes_from(model, *name);
    spell_out_files(model, names, "configs", "/");
    spell_out_files(model, names, "secrets", "/run/secrets");
    for (GStrv name = names; *name != NULL; name++) {
        if (!(ws_model_is_own(model, *name) ? place_own(model, error)
                                            : place_other(model, *name, error)))
            return FALSE;
    }
    g_auto(GStrv) volumes = ws_model_keys(top_level(model, "volumes"));
    for (GStrv volume = volumes; *volume != NULL; volume++)
        define_volume(model, *volume);
    return TRUE;
}
