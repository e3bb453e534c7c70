/* One end of a relayed connection: a non-blocking socket, perhaps with TLS. For worker threads. */
#pragma once
#include <gio/gio.h>
#include <openssl/ssl.h>

typedef struct {
    int fd;
    SSL *tls;
    GCancellable *cancellable; /* borrowed; ends every wait */
    short wanted; /* the poll() events that the calls that would block have asked for */
} WsLink;

#define WS_LINK_INIT(descriptor, cancel) ((WsLink){.fd = (descriptor), .cancellable = (cancel)})
void ws_link_clear(WsLink *link);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WsLink, ws_link_clear)

enum {
    WS_LINK_FAILED = -1,
    WS_LINK_WOULD_BLOCK = -2
};

/* These do not block. They give a count (0 at the end of reading), or one of the two above. */
gssize ws_link_read(WsLink *link, void *buffer, gsize size);
gssize ws_link_write(WsLink *link, const void *bytes, gsize size);
gssize ws_link_end(WsLink *link);

/* Turns the result of an OpenSSL call on @link that did not succeed into one of those. */
gssize ws_link_judge_tls(WsLink *link, int result);

/* Waits for what either link wants, and forgets it. @other may be NULL. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_link_await(WsLink *link, WsLink *other, gint64 deadline_us, GError **error);

/* These wait. Reading appends up to @limit bytes, and fails at the end too. */
gboolean ws_link_receive(WsLink *link, GByteArray *bytes, gsize limit, gint64 deadline_us,
                         GError **error);
gboolean ws_link_send(WsLink *link, const void *bytes, gsize size, gint64 deadline_us,
                      GError **error);
