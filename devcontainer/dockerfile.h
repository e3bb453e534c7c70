/* What a build depends on. BuildKit does the building; this reads just enough of a Dockerfile to
 * fetch its images beforehand, and to tell whether anything that it uses has changed. */
#pragma once
#include "devcontainer/build.h"
#include "devcontainer/files.h"

typedef struct {
    char *text;   /* the Dockerfile */
    char *syntax; /* the image in its "# syntax=" directive, or NULL */

    /* Those of FROM, COPY --from and RUN --mount in the stages that the target needs: each once, as
     * written but with variables expanded; not scratch, a stage, or one for another platform.
     * Where a --build-context takes a name's place, its image comes instead. All are names in
     * registries (see ws_is_registry_image()). */
    GStrv images;
    GStrv sources;  /* what those stages copy or mount from the context */
    GStrv contexts; /* the other values of --build-context that they use */
} WsDockerfile;

/* What it cannot understand is left for BuildKit to complain of. */
WsDockerfile *ws_dockerfile_read(WsFiles *files, const WsBuild *build, GError **error);
void ws_dockerfile_free(WsDockerfile *dockerfile);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsDockerfile, ws_dockerfile_free)

/* Its text without the "# syntax=" directive, and with every instruction at its line. */
char *ws_dockerfile_without_syntax(const WsDockerfile *dockerfile);

/* Whether that directive must be honoured. The builder's own frontend is version 1.7, and stands in
 * for "the latest" unless the Dockerfile has a flag that came later. */
gboolean ws_dockerfile_needs_frontend(const WsDockerfile *dockerfile);

/* The text of the Dockerfile's own .dockerignore, else of the context's, else "". */
char *ws_dockerfile_read_ignored(WsFiles *files, const WsBuild *build, GError **error);

/* The SHA-256, in hex, of the settings of @build, the Dockerfile, and each file that the build can
 * read, less those that .dockerignore hides. In doubt a file counts. With @reads_all, for a base
 * image that has ONBUILD triggers, the whole context does. */
char *ws_dockerfile_digest(const WsDockerfile *dockerfile, WsFiles *files, const WsBuild *build,
                           gboolean reads_all, GError **error);
