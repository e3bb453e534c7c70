#include "workspaced/build/bases.h"

#include "common/fd.h"
#include "snapshots/archive.h"

#define TAG "localhost/workspaced/from:"
#define STAND_IN_TAG "localhost/workspaced/stand-in:latest"

char *
ws_base_tag(const WsImage *image)
{
    return g_strconcat(TAG, image->commit, NULL);
}

/* The engine's log goes with the builder, so a failure quotes it. */
static gboolean
load_stand_in(const WsBuildSite *site, WsBuilder *builder, const WsImage *image, GError **error)
{
    static const char script[] =
        "docker load >/dev/null || { tail -n 5 " WS_TOOLS "/run/dockerd.log; exit 1; }";
    ws_autofd int archive = ws_build_site_open_scratch(site, error);
    WsBuilderCommand command = {.title = "Loading a base image",
                                .argv = (const char *[]){"sh", "-c", script, NULL},
                                .input = &archive};
    return archive >= 0 && ws_archive_stand_in(site->store, image, STAND_IN_TAG, archive, error) &&
           ws_builder_run(builder, &command, error);
}

/* It gets its tag only when it is whole. */
static gboolean
fill_stand_in(const WsBuildSite *site, WsBuilder *builder, const WsImage *image, const char *name,
              GError **error)
{
    static const char script[] =
        "set -e\n"
        "folder=$(docker image inspect --format '{{.GraphDriver.Data.UpperDir}}' " STAND_IN_TAG
        ")\n"
        "rm -f \"${folder:?}/$0\"\n" WS_TOOLS "/bin/gnu-tar --extract --directory=\"$folder\" "
        "--same-permissions --numeric-owner --xattrs --xattrs-include='*' --warning=none\n"
        "docker tag " STAND_IN_TAG " \"$1\"\n"
        "[ \"$1\" = \"$2\" ] || docker tag \"$1\" \"$2\"\n";
    g_autofree char *tag = ws_base_tag(image);
    ws_autofd int layer = ws_build_site_open_scratch(site, error);
    WsBuilderCommand command = {
        .title = "Loading a base image",
        .argv = (const char *[]){"sh", "-c", script, image->commit, tag, name, NULL},
        .input = &layer};
    char hash[WS_CHECKSUM_SIZE];
    return layer >= 0 &&
           ws_archive_layer(site->store, image, layer, hash, site->cancellable, error) &&
           ws_builder_run(builder, &command, error);
}

gboolean
ws_base_load(const WsBuildSite *site, WsBuilder *builder, const WsImage *image, const char *name,
             GError **error)
{
    static const char script[] = "docker tag \"$0\" \"$1\" 2>/dev/null || echo missing";
    ws_progress_step(site->progress, "Loading a base image into the builder");
    g_autofree char *tag = ws_base_tag(image);
    WsBuilderCommand look = {.title = "Looking for an image",
                             .argv = (const char *[]){"sh", "-c", script, tag, name, NULL}};
    g_autofree char *missing = ws_builder_ask(builder, &look, error);
    return missing != NULL &&
           (*missing == '\0' || (load_stand_in(site, builder, image, error) &&
                                 fill_stand_in(site, builder, image, name, error)));
}
