/* One direction of an HTTP/1 connection, read as it arrives and written out again.
 *
 * libsoup's parser is lenient, and cannot be fed from outside. This one refuses all that two
 * programs could read differently, and what it writes is framed anew, so that no request can hide
 * inside another. */
#pragma once
#include <glib.h>

typedef struct {
    char *name;
    char *value;
} WsHeader;

typedef struct {
    GStrv start;        /* the first line's three parts; a response may lack the last */
    GPtrArray *headers; /* WsHeaders */
} WsHead;

/* The value of the first header of this name, or NULL; and how many there are. */
const char *ws_head_get(const WsHead *head, const char *name);
guint ws_head_count(const WsHead *head, const char *name);

/* Replaces all headers of this name by one, or by none if @value is NULL. */
void ws_head_set(WsHead *head, const char *name, const char *value);
void ws_head_write(const WsHead *head, GByteArray *out);

typedef enum {
    WS_BODY_NONE,
    WS_BODY_IF_STATED, /* a request's */
    WS_BODY_ALWAYS,    /* a response's: until the connection ends, unless a length is stated */
    WS_BODY_RAW,       /* all that follows is no longer HTTP */
} WsBody;

typedef struct {
    /* Checks, changes and writes @head, and says what follows it. */
    gboolean (*head)(WsHead *head, WsBody *out_body, GByteArray *out, gpointer data,
                     GError **error);

    /* Passes on a piece of a body, in as many bytes or, for now, fewer. @size is 0 at its end. */
    void (*body)(const guint8 *bytes, gsize size, GByteArray *out, gpointer data);
} WsHttpHandlers;

typedef struct WsHttp WsHttp;

WsHttp *ws_http_new(const WsHttpHandlers *handlers, gpointer data);
void ws_http_free(WsHttp *http);

/* @size is 0 at the end of the connection. Trailers and chunk extensions are dropped. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_http_feed(WsHttp *http, const guint8 *bytes, gsize size, GByteArray *out,
                      GError **error);

/* After the other direction has agreed on another protocol. */
void ws_http_go_raw(WsHttp *http);

/* Whether a head has been passed on, and not yet all of its body. */
gboolean ws_http_is_in_body(const WsHttp *http);
