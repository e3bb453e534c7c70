/* What is logged and counted of a request. It never has the body, the query or the text of an
 * error, any of which may hold a secret. */
#pragma once
#include <glib.h>

typedef struct WsTally WsTally;

/* @method and @pattern are those of the route, and NULL if there is none. */
WsTally *ws_tally_begin(const char *method, const char *pattern);

void ws_tally_set_peer(WsTally *tally, int socket_fd);

/* @name and @item are what the pattern's stars stand for. Any may be NULL. */
void ws_tally_set_user(WsTally *tally, const char *user);
void ws_tally_set_names(WsTally *tally, const char *name, const char *item);

/* Both free it, on any thread. The second takes the status from @error, which may be NULL. */
void ws_tally_end(WsTally *tally, guint status);
void ws_tally_end_with(WsTally *tally, const GError *error);
