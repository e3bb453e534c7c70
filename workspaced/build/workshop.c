#include "workspaced/build/workshop.h"

#include <errno.h>
#include <string.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "devcontainer/dockerfile.h"
#include "workspaced/build/bases.h"

/* Changes whenever the same inputs would give another image. */
#define RECIPE_VERSION "dockerfile 1"

#define BUILT_TAG "localhost/workspaced/built:" /* and the key */
#define DOCKERFILE "/recipe/Dockerfile"

struct WsWorkshop {
    const WsBuildSite *site;
    char *source;
    char *cache_id;     /* a stranger's branch must not share the cache of another */
    WsBuilder *builder; /* NULL until it is needed */
    gboolean has_built;
};

WsWorkshop *
ws_workshop_new(const WsBuildSite *site, const WsPlan *plan)
{
    g_autofree char *origin = g_canonicalize_filename(
        g_path_is_absolute(plan->local_folder) ? plan->local_folder : plan->folder_name, "/");
    g_autofree char *identity = g_strjoin(" ", plan->id, site->ref, NULL);
    WsWorkshop workshop = {site, g_build_filename("/host", origin, NULL),
                           g_compute_checksum_for_string(G_CHECKSUM_SHA256, identity, -1), NULL,
                           FALSE};
    return g_memdup2(&workshop, sizeof workshop);
}

void
ws_workshop_free(WsWorkshop *workshop)
{
    g_clear_pointer(&workshop->builder, ws_builder_free);
    g_free(workshop->cache_id);
    g_free(workshop->source);
    g_free(workshop);
}

const WsBuildSite *
ws_workshop_site(const WsWorkshop *workshop)
{
    return workshop->site;
}

const char *
ws_workshop_source(const WsWorkshop *workshop)
{
    return workshop->source;
}

WsBuilder *
ws_workshop_open(WsWorkshop *workshop, GError **error)
{
    if (workshop->builder != NULL)
        return workshop->builder;
    const WsBuildSite *site = workshop->site;
    gboolean has_source = site->source_fd >= 0;
    g_autofree char *parent = g_path_get_dirname(workshop->source);
    WsBuilderCommand clear = {
        .title = "Clearing the builder",
        .argv = (const char *[]){"sh", "-c", "rm -rf /host /recipe && mkdir -p /recipe \"$0\"",
                                 has_source ? parent : workshop->source, NULL}};
    g_autoptr(WsBuilder) builder = ws_builder_start_cached(site, workshop->cache_id, error);
    if (builder != NULL && ws_builder_run(builder, &clear, error) &&
        (!has_source || ws_builder_unpack(builder, site->source_fd, workshop->source, error)))
        workshop->builder = g_steal_pointer(&builder);
    return workshop->builder;
}

/* One build, with the images that it starts from. The host fetches those, so that no credential
 * reaches the builder. */
typedef struct {
    WsWorkshop *workshop;
    const WsBuild *build;
    WsDockerfile *dockerfile;
    GPtrArray *bases;  /* a WsImage for each of the Dockerfile's images */
    WsImage *frontend; /* NULL for the one that BuildKit has built in */
} Job;

static void
job_clear(Job *job)
{
    g_clear_pointer(&job->dockerfile, ws_dockerfile_free);
    g_clear_pointer(&job->bases, g_ptr_array_unref);
    g_clear_pointer(&job->frontend, ws_image_free);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Job, job_clear)

static gboolean
fetch_bases(Job *job, GError **error)
{
    const WsBuildSite *site = job->workshop->site;
    for (GStrv name = job->dockerfile->images; *name != NULL; name++) {
        WsImage *image = ws_build_site_get_image(site, *name, error);
        if (image == NULL)
            return FALSE;
        g_ptr_array_add(job->bases, image);
    }
    return !ws_dockerfile_needs_frontend(job->dockerfile) ||
           (job->frontend = ws_build_site_get_image(site, job->dockerfile->syntax, error)) != NULL;
}

static char *
make_key(const Job *job, GError **error)
{
    const WsBuildSite *site = job->workshop->site;
    g_autoptr(GString) inputs = g_string_new(RECIPE_VERSION);
    gboolean has_triggers = FALSE;
    for (guint i = 0; i < job->bases->len; i++) {
        const WsImage *base = job->bases->pdata[i];
        g_autofree char *config = ws_image_load_config(site->store, base, error);
        if (config == NULL)
            return NULL;
        has_triggers |= g_regex_match_simple("\"OnBuild\"\\s*:\\s*\\[\\s*\"", config, 0, 0);
        g_string_append_printf(inputs, "\n%s", base->digest);
    }
    g_autofree char *files =
        ws_dockerfile_digest(job->dockerfile, site->files, job->build, has_triggers, error);
    if (files == NULL)
        return NULL;
    g_string_append_printf(inputs, "\n%s\n%s", files,
                           job->frontend != NULL ? job->frontend->digest : "");
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, inputs->str, -1);
}

static gboolean
write_file(WsWorkshop *workshop, const char *path, const char *text, GError **error)
{
    ws_autofd int file = ws_build_site_open_scratch(workshop->site, error);
    WsBuilderCommand command = {.title = "Copying the Dockerfile",
                                .argv = (const char *[]){"sh", "-c", "cat >\"$0\"", path, NULL},
                                .input = &file};
    return file >= 0 &&
           (ws_fd_write_all(file, text, strlen(text)) ||
            ws_fail_errno(error, "cannot copy the Dockerfile")) &&
           ws_builder_run(workshop->builder, &command, error);
}

/* Copies, as the originals may be in another encoding, or name a frontend in a registry. With no
 * rules at all beside the Dockerfile, BuildKit might look for the context's. */
static gboolean
write_dockerfile(const Job *job, GError **error)
{
    g_autofree char *text = ws_dockerfile_without_syntax(job->dockerfile);
    g_autofree char *ignored =
        ws_dockerfile_read_ignored(job->workshop->site->files, job->build, error);
    g_autofree char *rules = g_strconcat("#\n", ignored, NULL);
    return ignored != NULL && write_file(job->workshop, DOCKERFILE, text, error) &&
           write_file(job->workshop, DOCKERFILE ".dockerignore", rules, error);
}

static void
add_word(GStrvBuilder *words, const char *start, const char *rest)
{
    g_autofree char *word = g_strconcat(start, rest, NULL);
    g_strv_builder_add(words, word);
}

/* A build context would also take the place of a stage of the same name, as in "FROM node AS
 * node". So it is only for a name with a digest, which no stage has and no tag can be. */
static gboolean
add_base(WsWorkshop *workshop, const char *name, const WsImage *image, GStrvBuilder *words,
         GError **error)
{
    if (strchr(name, '@') == NULL)
        return ws_base_load(workshop->site, workshop->builder, image, name, error);
    g_autofree char *tag = ws_base_tag(image);
    g_autofree char *context = g_strconcat(name, "=docker-image://", tag, NULL);
    add_word(words, "--build-context=", context);
    return ws_base_load(workshop->site, workshop->builder, image, tag, error);
}

static gboolean
add_bases(const Job *job, GStrvBuilder *words, GError **error)
{
    for (guint i = 0; i < job->bases->len; i++) {
        if (!add_base(job->workshop, job->dockerfile->images[i], job->bases->pdata[i], words,
                      error))
            return FALSE;
    }
    if (job->frontend == NULL)
        return TRUE;
    g_autofree char *frontend = ws_base_tag(job->frontend);
    add_word(words, "--build-arg=BUILDKIT_SYNTAX=", frontend);
    return ws_base_load(job->workshop->site, job->workshop->builder, job->frontend, frontend,
                        error);
}

static gboolean
run_buildkit(const Job *job, const char *tag, GError **error)
{
    const WsBuild *build = job->build;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, WS_TOOLS "/bin/docker-buildx", "build", "--progress=plain",
                            "--file=" DOCKERFILE, "--tag", tag, NULL);
    if (!write_dockerfile(job, error) || !add_bases(job, words, error))
        return FALSE;
    if (build->target != NULL)
        add_word(words, "--target=", build->target);
    for (GStrv arg = build->args; *arg != NULL; arg++)
        add_word(words, "--build-arg=", *arg);
    g_strv_builder_addv(words, (const char **)build->options);
    /* Pulling is the host's part. */
    g_strv_builder_add(words, "--pull=false");
    add_word(words, "./", build->context);
    g_auto(GStrv) argv = g_strv_builder_end(words);

    g_autofree char *title =
        g_strconcat("Building ", build->dockerfile != NULL ? build->dockerfile : "an image", NULL);
    ws_progress_step(job->workshop->site->progress, "%s", title);
    WsBuilderCommand command = {
        .title = title, .argv = (const char *const *)argv, .folder = job->workshop->source};
    return ws_builder_run(job->workshop->builder, &command, error);
}

static WsImage *
bring_out(const Job *job, const char *tag, GError **error)
{
    WsWorkshop *workshop = job->workshop;
    const WsBuildSite *site = workshop->site;
    ws_progress_step(site->progress, "Taking the image out of the builder");
    ws_autofd int archive = ws_build_site_open_scratch(site, error);
    WsBuilderCommand save = {.title = "Saving the image",
                             .argv = (const char *[]){"docker", "save", tag, NULL},
                             .output = &archive};
    if (archive < 0 || !ws_builder_run(workshop->builder, &save, error))
        return NULL;
    WsImageAccess access = ws_build_site_access(site);
    return ws_image_get_saved(site->store, &access, archive, job->bases, site->scratch_folder,
                              site->progress, site->cancellable, error);
}

/* An earlier build may have left anything in the builder, and an option can bring in files that
 * are not in the key. What is built after either is only for the config that it was built for. */
static WsImage *
build_and_keep(const Job *job, const char *common_key, const char *own_key, GError **error)
{
    WsWorkshop *workshop = job->workshop;
    WsStore *store = workshop->site->store;
    if (ws_workshop_open(workshop, error) == NULL)
        return NULL;
    gboolean is_common = ws_builder_is_new(workshop->builder) && !workshop->has_built &&
                         *job->build->options == NULL;
    workshop->has_built = TRUE;
    g_autofree char *tag = g_strconcat(BUILT_TAG, own_key, NULL);
    g_autoptr(WsImage) image = run_buildkit(job, tag, error) ? bring_out(job, tag, error) : NULL;
    WsImageAccess access = ws_build_site_access(workshop->site);
    return image != NULL && ws_image_keep_built(store, &access, own_key, image, error) &&
                   (!is_common || ws_image_keep_built(store, &access, common_key, image, error))
               ? g_steal_pointer(&image)
               : NULL;
}

WsImage *
ws_workshop_build(WsWorkshop *workshop, const WsBuild *build, GError **error)
{
    const WsBuildSite *site = workshop->site;
    g_auto(Job) job = {workshop, build, ws_dockerfile_read(site->files, build, error),
                       g_ptr_array_new_with_free_func((GDestroyNotify)ws_image_free), NULL};
    g_autofree char *common_key =
        job.dockerfile != NULL && fetch_bases(&job, error) ? make_key(&job, error) : NULL;
    if (common_key == NULL)
        return NULL;
    g_autofree char *owned = g_strjoin(" ", common_key, workshop->cache_id, NULL);
    g_autofree char *own_key = g_compute_checksum_for_string(G_CHECKSUM_SHA256, owned, -1);

    WsImageAccess access = ws_build_site_access(site);
    WsImage *image = NULL;
    if (!site->no_cache &&
        (!ws_image_find_built(site->store, &access, own_key, &image, error) ||
         (image == NULL && !ws_image_find_built(site->store, &access, common_key, &image, error))))
        return NULL;
    if (image == NULL)
        return build_and_keep(&job, common_key, own_key, error);
    ws_progress_step(site->progress, "Using the image that was built from the same files");
    return image;
}
