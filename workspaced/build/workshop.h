/* The builder that has Docker and the source. One serves all the Dockerfiles and Compose files of a
 * config, and it starts only when one of them needs it. */
#pragma once
#include "devcontainer/plan.h"
#include "workspaced/build/builder.h"

typedef struct WsWorkshop WsWorkshop;

/* Borrows @site. */
WsWorkshop *ws_workshop_new(const WsBuildSite *site, const WsPlan *plan);
void ws_workshop_free(WsWorkshop *workshop);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsWorkshop, ws_workshop_free)

const WsBuildSite *ws_workshop_site(const WsWorkshop *workshop);

/* Where the builder has the source: /host, and then the source's path on the host. */
const char *ws_workshop_source(const WsWorkshop *workshop);

/* Borrowed. */
WsBuilder *ws_workshop_open(WsWorkshop *workshop, GError **error);

/* Builds with BuildKit, unless the store has the result of the same inputs. */
WsImage *ws_workshop_build(WsWorkshop *workshop, const WsBuild *build, GError **error);
