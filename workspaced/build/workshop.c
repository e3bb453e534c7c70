#include "workspaced/build/workshop.h"

#include <errno.h>
#include <string.h>

#include "common/error.h"
#include "common/fd.h"
#include "common/files.h"
#include "devcontainer/dockerfile.h"
#include "snapshots/archive.h"

/* Changes whenever the same inputs would give another image. */
#define RECIPE_VERSION "dockerfile 1"

#define BUILT_TAG "localhost/workspaced/built"
#define DOCKERFILE "/work/Dockerfile"

struct WsWorkshop {
    const WsBuildSite *site;
    const WsPlan *plan;
    char *source;
    WsBuilder *builder; /* NULL until it is needed */
};

WsWorkshop *
ws_workshop_new(const WsBuildSite *site, const WsPlan *plan)
{
    g_autofree char *origin = g_canonicalize_filename(
        g_path_is_absolute(plan->local_folder) ? plan->local_folder : plan->folder_name, "/");
    WsWorkshop workshop = {site, plan, g_build_filename("/host", origin, NULL), NULL};
    return g_memdup2(&workshop, sizeof workshop);
}

void
ws_workshop_free(WsWorkshop *workshop)
{
    g_clear_pointer(&workshop->builder, ws_builder_free);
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
        .argv = (const char *[]){"sh", "-c", "rm -rf /host /work && mkdir -p /work \"$0\"",
                                 has_source ? parent : workshop->source, NULL}};
    g_autoptr(WsBuilder) builder = ws_builder_start_cached(site, workshop->plan->id, error);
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
is_standard_syntax(const char *syntax)
{
    return syntax == NULL ||
           g_regex_match_simple(
               "^(docker\\.io/)?docker/dockerfile(:(latest|1(\\.[0-7](\\.\\d+)?)?))?$", syntax, 0,
               0);
}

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
    const char *syntax = job->dockerfile->syntax;
    return is_standard_syntax(syntax) ||
           (job->frontend = ws_build_site_get_image(site, syntax, error)) != NULL;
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

/* Gives the name that the builder's Docker has for @image. */
static char *
load(WsWorkshop *workshop, const WsImage *image, GError **error)
{
    const WsBuildSite *site = workshop->site;
    g_autofree char *tag = g_strconcat("localhost/workspaced/from:", image->commit, NULL);
    g_autofree char *mark = g_strconcat("/loaded-", image->commit, NULL);
    WsBuilderCommand look = {
        .title = "Looking for an image",
        .argv = (const char *[]){"sh", "-c", "[ ! -e \"$0\" ] || echo loaded", mark, NULL}};
    g_autofree char *found = ws_builder_ask(workshop->builder, &look, error);
    if (found == NULL || *found != '\0')
        return found == NULL ? NULL : g_steal_pointer(&tag);

    ws_progress_step(site->progress, "Loading a base image into the builder");
    ws_autofd int archive = ws_build_site_open_scratch(site, error);
    WsBuilderCommand command = {
        .title = "Loading a base image",
        .argv = (const char *[]){"sh", "-c", "docker load >/dev/null && : >\"$0\"", mark, NULL},
        .input = &archive};
    return archive >= 0 &&
                   ws_archive_image(site->store, image, tag, archive, site->cancellable, error) &&
                   ws_builder_run(workshop->builder, &command, error)
               ? g_steal_pointer(&tag)
               : NULL;
}

/* A copy, as the original may be in another encoding, or name a frontend in a registry. */
static gboolean
write_dockerfile(const Job *job, GError **error)
{
    static const char script[] = "cat >" DOCKERFILE " && rm -f " DOCKERFILE ".dockerignore && "
                                 "{ [ ! -f \"$0\" ] || cp \"$0\" " DOCKERFILE ".dockerignore; }";
    g_autofree char *text = ws_dockerfile_without_syntax(job->dockerfile);
    g_autofree char *ignored = g_strconcat(job->build->dockerfile, ".dockerignore", NULL);
    ws_autofd int file = ws_build_site_open_scratch(job->workshop->site, error);
    WsBuilderCommand command = {
        .title = "Copying the Dockerfile",
        .argv = (const char *[]){"sh", "-c", script, ignored != NULL ? ignored : "", NULL},
        .folder = job->workshop->source,
        .input = &file};
    return file >= 0 &&
           (ws_fd_write_all(file, text, strlen(text)) ||
            ws_fail_errno(error, "cannot copy the Dockerfile")) &&
           ws_builder_run(job->workshop->builder, &command, error);
}

static void
add_word(GStrvBuilder *words, const char *start, const char *rest)
{
    g_autofree char *word = g_strconcat(start, rest, NULL);
    g_strv_builder_add(words, word);
}

static gboolean
add_bases(const Job *job, GStrvBuilder *words, GError **error)
{
    for (guint i = 0; i < job->bases->len; i++) {
        g_autofree char *tag = load(job->workshop, job->bases->pdata[i], error);
        if (tag == NULL)
            return FALSE;
        g_autofree char *context =
            g_strconcat(job->dockerfile->images[i], "=docker-image://", tag, NULL);
        add_word(words, "--build-context=", context);
    }
    g_autofree char *frontend =
        job->frontend == NULL ? NULL : load(job->workshop, job->frontend, error);
    if (frontend != NULL)
        add_word(words, "--build-arg=BUILDKIT_SYNTAX=", frontend);
    return job->frontend == NULL || frontend != NULL;
}

static gboolean
run_buildkit(const Job *job, GError **error)
{
    const WsBuild *build = job->build;
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, WS_TOOLS "/bin/docker-buildx", "build", "--progress=plain",
                            "--file=" DOCKERFILE, "--tag=" BUILT_TAG, NULL);
    if (!write_dockerfile(job, error) || !add_bases(job, words, error))
        return FALSE;
    if (build->target != NULL)
        add_word(words, "--target=", build->target);
    for (GStrv arg = build->args; *arg != NULL; arg++)
        add_word(words, "--build-arg=", *arg);
    g_strv_builder_addv(words, (const char **)build->options);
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
bring_out(WsWorkshop *workshop, GError **error)
{
    const WsBuildSite *site = workshop->site;
    ws_progress_step(site->progress, "Taking the image out of the builder");
    ws_autofd int archive = ws_build_site_open_scratch(site, error);
    WsBuilderCommand save = {.title = "Saving the image",
                             .argv = (const char *[]){"docker", "save", BUILT_TAG, NULL},
                             .output = &archive};
    if (archive < 0 || !ws_builder_run(workshop->builder, &save, error))
        return NULL;
    g_autofree char *name = g_strdup_printf("docker-archive:/proc/%d/fd/%d", getpid(), archive);
    WsImageRequest request = {name, site->scratch_folder, FALSE};
    return ws_image_get(site->store, &request, site->progress, site->cancellable, error);
}

WsImage *
ws_workshop_build(WsWorkshop *workshop, const WsBuild *build, GError **error)
{
    const WsBuildSite *site = workshop->site;
    g_auto(Job) job = {workshop, build, ws_dockerfile_read(site->files, build, error),
                       g_ptr_array_new_with_free_func((GDestroyNotify)ws_image_free), NULL};
    g_autofree char *key =
        job.dockerfile != NULL && fetch_bases(&job, error) ? make_key(&job, error) : NULL;
    g_autoptr(WsImage) image = NULL;
    if (key == NULL || (!site->no_cache && !ws_image_find_built(site->store, key, &image, error)))
        return NULL;
    if (image != NULL) {
        ws_progress_step(site->progress, "Using the image that was built from the same files");
        return g_steal_pointer(&image);
    }
    return ws_workshop_open(workshop, error) != NULL && run_buildkit(&job, error) &&
                   (image = bring_out(workshop, error)) != NULL &&
                   ws_image_keep_built(site->store, key, image, error)
               ? g_steal_pointer(&image)
               : NULL;
}
