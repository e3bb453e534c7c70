/* IP addresses and ranges, and which of them a workspace must be kept from. Nothing here does I/O.
 */
#pragma once
#include <glib.h>
#include <sys/socket.h>

/* An IPv4 address is held as its IPv4-mapped form. */
typedef struct {
    guint8 bytes[16];
} WsAddress;

typedef struct {
    WsAddress base;
    guint bits; /* of all 128 */
} WsCidr;

/* Takes every spelling that a resolver would, such as "0x7f.1" and "2130706433". */
gboolean ws_address_parse(const char *text, WsAddress *out_address);
char *ws_address_format(const WsAddress *address);
gboolean ws_address_is_v4(const WsAddress *address);

gboolean ws_address_from_socket(const struct sockaddr *socket_address, WsAddress *out_address);
socklen_t ws_address_to_socket(const WsAddress *address, guint16 port,
                               struct sockaddr_storage *out);

/* ADDRESS/BITS, or one address. It takes only the usual spellings. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_cidr_parse(const char *text, WsCidr *out_cidr, GError **error);
char *ws_cidr_format(const WsCidr *cidr);

/* An IPv6 address that carries an IPv4 one (NAT64, 6to4 and the like) counts as that one, here and
 * below. */
gboolean ws_cidr_contains(const WsCidr *cidr, const WsAddress *address);

typedef struct {
    const char *what; /* such as "a private address" */
    WsCidr range;
    gboolean can_open; /* by a range of the operator's that lies within @range */
} WsClosure;

/* Whether @address is closed to workspaces. @own, which may be NULL, has the host's WsAddresses. */
gboolean ws_address_is_closed(const WsAddress *address, const GArray *own, WsClosure *out_closure);
