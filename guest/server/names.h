/* The guest's DNS. Every name gets a made-up address, and nothing is asked of the host: the name is
 * looked up there only when a connection to it is allowed, so a query carries no data out. */
#pragma once
#include <glib.h>

typedef struct WsNames WsNames;

WsNames *ws_names_new(void);
void ws_names_free(WsNames *names);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsNames, ws_names_free)

/* Gives a name an address of its own. @host is NAME=ADDRESS; anything else is ignored. */
void ws_names_fix(WsNames *names, const char *host);

/* The reply to a DNS @query, or NULL if it deserves none. @own_name leads to loopback: /etc/hosts
 * of a fork has the name of its origin. */
GByteArray *ws_names_answer(WsNames *names, const char *own_name, const guint8 *query, gsize size);

/* The address (in host byte order) that a query for @name gets, or 0 if that is no host name. */
guint32 ws_names_resolve(WsNames *names, const char *own_name, const char *name);

/* The name that was given @address (in host byte order), or NULL. */
const char *ws_names_lookup(const WsNames *names, guint32 address);
