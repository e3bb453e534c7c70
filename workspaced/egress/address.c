#include "workspaced/egress/address.h"

#include <arpa/inet.h>
#include <string.h>

#include "common/error.h"

#define V4_BITS 96
#define V4_OFFSET 12
#define METADATA "a cloud metadata address"

static const guint8 mapped_prefix[V4_OFFSET] = {[10] = 0xff, [11] = 0xff};

/* The first that holds an address counts. One with no name is open. */
static const struct {
    const char *range;
    const char *what;
    gboolean can_open;
} ranges[] = {
    {"169.254.169.254", METADATA, FALSE},
    {"169.254.170.0/24", METADATA, FALSE}, /* the credentials of AWS's containers */
    {"100.100.100.200", METADATA, FALSE},  /* Alibaba */
    {"168.63.129.16", METADATA, FALSE},    /* Azure */
    {"192.0.0.192", METADATA, FALSE},      /* Oracle */
    {"fd00:ec2::/32", METADATA, FALSE},
    {"fd20:ce::254", METADATA, FALSE},       /* Google */
    {"fd00:c1::a9fe:a9fe", METADATA, FALSE}, /* Oracle */
    {"fd00:a9fe:a9fe::1", METADATA, FALSE},  /* Akamai */
    {"fd00:42::42", METADATA, FALSE},        /* Scaleway */

    /* Other clouds keep their metadata somewhere in here, so none of it can be opened. */
    {"169.254.0.0/16", "a link-local address", FALSE},
    {"fe80::/10", "a link-local address", FALSE},
    {"224.0.0.0/4", "a multicast address", FALSE},
    {"ff00::/8", "a multicast address", FALSE},
    {"0.0.0.0/8", "a reserved address", FALSE},
    {"192.0.0.0/24", "a reserved address", FALSE},
    {"240.0.0.0/4", "a reserved address", FALSE},
    {"2001::/32", "a Teredo address", FALSE},

    {"127.0.0.0/8", "a loopback address", TRUE},
    {"::1", "a loopback address", TRUE},
    {"10.0.0.0/8", "a private address", TRUE},
    {"172.16.0.0/12", "a private address", TRUE},
    {"192.168.0.0/16", "a private address", TRUE},
    {"198.18.0.0/15", "a private address", TRUE},
    {"fc00::/7", "a private address", TRUE},
    {"100.64.0.0/10", "a carrier-grade NAT address", TRUE},

    {"0.0.0.0/0", NULL, TRUE},
    {"2000::/3", NULL, TRUE},
    {"::/0", "a reserved address", FALSE},
};

static WsAddress
from_v4(const void *four_bytes)
{
    WsAddress address;
    memcpy(address.bytes, mapped_prefix, V4_OFFSET);
    memcpy(address.bytes + V4_OFFSET, four_bytes, 4);
    return address;
}

gboolean
ws_address_is_v4(const WsAddress *address)
{
    return memcmp(address->bytes, mapped_prefix, V4_OFFSET) == 0;
}

static WsAddress
unwrap(const WsAddress *address)
{
    static const guint8 carriers[][V4_OFFSET] = {
        {0x00, 0x64, 0xff, 0x9b}, /* NAT64 */
        {[8] = 0xff, [9] = 0xff}, /* translated */
        {0},                      /* compatible */
    };
    const guint8 *bytes = address->bytes;
    if (bytes[0] == 0x20 && bytes[1] == 0x02)
        return from_v4(bytes + 2); /* 6to4 */
    if (memcmp(bytes, &in6addr_loopback, sizeof in6addr_loopback) == 0)
        return *address;
    for (gsize i = 0; i < G_N_ELEMENTS(carriers); i++) {
        if (memcmp(bytes, carriers[i], V4_OFFSET) == 0)
            return from_v4(bytes + V4_OFFSET);
    }
    return *address;
}

gboolean
ws_address_parse(const char *text, WsAddress *out_address)
{
    struct in_addr four;
    /* inet_aton() would ignore what follows a space. */
    if (text[strspn(text, "0123456789abcdefABCDEFxX.")] != '\0' || inet_aton(text, &four) == 0)
        return inet_pton(AF_INET6, text, out_address->bytes) == 1;
    *out_address = from_v4(&four);
    return TRUE;
}

char *
ws_address_format(const WsAddress *address)
{
    char text[INET6_ADDRSTRLEN];
    return g_strdup(ws_address_is_v4(address)
                        ? inet_ntop(AF_INET, address->bytes + V4_OFFSET, text, sizeof text)
                        : inet_ntop(AF_INET6, address->bytes, text, sizeof text));
}

gboolean
ws_address_from_socket(const struct sockaddr *socket_address, WsAddress *out_address)
{
    int family = socket_address != NULL ? socket_address->sa_family : AF_UNSPEC;
    if (family == AF_INET)
        *out_address = from_v4(&((const struct sockaddr_in *)socket_address)->sin_addr);
    else if (family == AF_INET6)
        memcpy(out_address->bytes, &((const struct sockaddr_in6 *)socket_address)->sin6_addr, 16);
    return family == AF_INET || family == AF_INET6;
}

socklen_t
ws_address_to_socket(const WsAddress *address, guint16 port, struct sockaddr_storage *out)
{
    struct sockaddr_in four = {.sin_family = AF_INET, .sin_port = htons(port)};
    struct sockaddr_in6 six = {.sin6_family = AF_INET6, .sin6_port = htons(port)};
    memcpy(&four.sin_addr, address->bytes + V4_OFFSET, 4);
    memcpy(&six.sin6_addr, address->bytes, 16);
    socklen_t size = ws_address_is_v4(address) ? sizeof four : sizeof six;
    memcpy(out, ws_address_is_v4(address) ? (const void *)&four : &six, size);
    return size;
}

static WsAddress
keep_bits(WsAddress address, guint bits)
{
    for (guint i = 0; i < sizeof address.bytes; i++)
        address.bytes[i] &= 0xff00 >> CLAMP((int)bits - (int)i * 8, 0, 8);
    return address;
}

static gboolean
is_same(WsAddress a, WsAddress b)
{
    return memcmp(&a, &b, sizeof a) == 0;
}

gboolean
ws_cidr_parse(const char *text, WsCidr *out_cidr, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(text, "/", 2);
    const char *base = parts[0] != NULL ? parts[0] : "";
    WsCidr cidr;
    struct in_addr four;
    guint offset = inet_pton(AF_INET, base, &four) == 1 ? V4_BITS : 0;
    if (offset != 0)
        cidr.base = from_v4(&four);
    else if (inet_pton(AF_INET6, base, cidr.base.bytes) != 1)
        return ws_fail(error, WS_ERROR_INVALID, "\"%s\" is not an IP address", base);

    guint64 bits = 128 - offset;
    if (parts[1] != NULL && !g_ascii_string_to_unsigned(parts[1], 10, 0, 128 - offset, &bits, NULL))
        return ws_fail(error, WS_ERROR_INVALID, "the length after / must be from 0 to %u",
                       128 - offset);
    cidr.bits = bits + offset;
    if (!is_same(cidr.base, keep_bits(cidr.base, cidr.bits))) {
        g_autofree char *meant =
            ws_cidr_format(&(WsCidr){keep_bits(cidr.base, cidr.bits), cidr.bits});
        return ws_fail(error, WS_ERROR_INVALID, "%s is not the start of its range, which is %s",
                       base, meant);
    }
    *out_cidr = cidr;
    return TRUE;
}

char *
ws_cidr_format(const WsCidr *cidr)
{
    g_autofree char *base = ws_address_format(&cidr->base);
    if (cidr->bits == 128)
        return g_steal_pointer(&base);
    return g_strdup_printf("%s/%u", base,
                           cidr->bits - (ws_address_is_v4(&cidr->base) ? V4_BITS : 0));
}

gboolean
ws_cidr_contains(const WsCidr *cidr, const WsAddress *address)
{
    WsAddress plain = unwrap(address);
    return ws_address_is_v4(&plain) == ws_address_is_v4(&cidr->base) &&
           is_same(keep_bits(plain, cidr->bits), cidr->base);
}

gboolean
ws_address_is_closed(const WsAddress *address, const GArray *own, WsClosure *out_closure)
{
    WsClosure closure = {0};
    for (gsize i = 0; i < G_N_ELEMENTS(ranges); i++) {
        closure = (WsClosure){ranges[i].what, .can_open = ranges[i].can_open};
        if (ws_cidr_parse(ranges[i].range, &closure.range, NULL) &&
            ws_cidr_contains(&closure.range, address))
            break;
    }
    /* A range that is opened for a company's network must not bring this host's services along. */
    for (guint i = 0; closure.can_open && own != NULL && i < own->len; i++) {
        WsCidr one = {unwrap(&g_array_index(own, WsAddress, i)), 128};
        if (ws_cidr_contains(&one, address))
            closure = (WsClosure){"an address of this host", one, TRUE};
    }
    *out_closure = closure;
    return closure.what != NULL;
}
