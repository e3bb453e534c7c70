/* The guest system's Docker engine. It is started by the first connection to its socket, and runs
 * inside the container, so that a path in `docker run -v` means what it does to the caller. */
#pragma once
#include "guest/server/container.h"

typedef struct WsEngine WsEngine;

WsEngine *ws_engine_listen(WsContainer *container, WsChildren *children, GError **error);

/* Lets it stop its containers, and calls @stopped when it has ended or has taken too long. It does
 * not start again. @stopped may be NULL. */
void ws_engine_stop(WsEngine *engine, void (*stopped)(gpointer data), gpointer data);

/* Only for one that has never been started. */
void ws_engine_free(WsEngine *engine);
