#include "guest/server/names.h"

#include <arpa/inet.h>
#include <string.h>

/* 198.18.1.0 to 198.19.255.255, which are reserved for benchmarks. The oldest is given out again.
 */
#define FIRST_ADDRESS 0xc6120100U
#define ADDRESS_COUNT (0x20000U - 0x100U)

#define OWN_ADDRESS 0x7f000101U

#define HEADER_SIZE 12
#define MAX_NAME 253
#define MAX_LABEL 63
#define TYPE_A 1
#define CLASS_INTERNET 1
#define NO_SUCH_NAME 3

struct WsNames {
    GPtrArray *by_slot;
    GHashTable *slots; /* by name */
    guint next_slot;
    GHashTable *fixed; /* addresses by name */
};

WsNames *
ws_names_new(void)
{
    WsNames *names = g_new(WsNames, 1);
    *names =
        (WsNames){g_ptr_array_new_with_free_func(g_free), g_hash_table_new(g_str_hash, g_str_equal),
                  0, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    return names;
}

void
ws_names_free(WsNames *names)
{
    g_hash_table_unref(names->slots);
    g_hash_table_unref(names->fixed);
    g_ptr_array_unref(names->by_slot);
    g_free(names);
}

void
ws_names_fix(WsNames *names, const char *host)
{
    const char *equals = strchr(host, '=');
    struct in_addr address;
    if (equals != NULL && inet_pton(AF_INET, equals + 1, &address) == 1)
        g_hash_table_insert(names->fixed, g_ascii_strdown(host, equals - host),
                            GUINT_TO_POINTER(ntohl(address.s_addr)));
}

const char *
ws_names_lookup(const WsNames *names, guint32 address)
{
    guint32 slot = address - FIRST_ADDRESS;
    return slot < names->by_slot->len ? names->by_slot->pdata[slot] : NULL;
}

static guint32
address_of(WsNames *names, const char *name)
{
    gpointer known = NULL;
    if (g_hash_table_lookup_extended(names->fixed, name, NULL, &known))
        return GPOINTER_TO_UINT(known);
    if (g_hash_table_lookup_extended(names->slots, name, NULL, &known))
        return FIRST_ADDRESS + GPOINTER_TO_UINT(known);

    guint slot = names->next_slot;
    names->next_slot = (slot + 1) % ADDRESS_COUNT;
    if (slot == names->by_slot->len) {
        g_ptr_array_add(names->by_slot, NULL);
    } else {
        g_hash_table_remove(names->slots, names->by_slot->pdata[slot]);
        g_free(names->by_slot->pdata[slot]);
    }
    names->by_slot->pdata[slot] = g_strdup(name);
    g_hash_table_insert(names->slots, names->by_slot->pdata[slot], GUINT_TO_POINTER(slot));
    return FIRST_ADDRESS + slot;
}

guint32
ws_names_resolve(WsNames *names, const char *own_name, const char *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    gsize length = strspn(lower, G_CSET_a_2_z G_CSET_DIGITS "-_.");
    if (length == 0 || length > MAX_NAME || lower[length] != '\0' ||
        g_str_has_suffix(lower, ".arpa"))
        return 0;
    return g_str_equal(lower, own_name) ? OWN_ADDRESS : address_of(names, lower);
}

/* Gives the offset after the name, or 0. A byte that no host name has becomes "?". */
static gsize
read_name(const guint8 *query, gsize size, GString *name)
{
    gsize at = HEADER_SIZE;
    while (at < size && query[at] != 0) {
        gsize end = at + 1 + query[at];
        if (query[at] > MAX_LABEL || end > size)
            return 0;
        g_string_append(name, name->len > 0 ? "." : "");
        for (at++; at < end; at++) {
            char c = g_ascii_tolower((char)query[at]);
            g_string_append_c(name, g_ascii_isalnum(c) || c == '-' || c == '_' ? c : '?');
        }
    }
    return at < size && name->len <= MAX_NAME ? at + 1 : 0;
}

GByteArray *
ws_names_answer(WsNames *names, const char *own_name, const guint8 *query, gsize size)
{
    gboolean is_one_question =
        size > HEADER_SIZE && (query[2] & 0xf8) == 0 && query[4] == 0 && query[5] == 1;
    g_autoptr(GString) name = g_string_new(NULL);
    gsize at = is_one_question ? read_name(query, size, name) : 0;
    if (at == 0 || at + 4 > size)
        return NULL;

    gboolean exists =
        name->len > 0 && strchr(name->str, '?') == NULL && !g_str_has_suffix(name->str, ".arpa");
    gboolean has_answer =
        exists && memcmp(query + at, (guint8[]){0, TYPE_A, 0, CLASS_INTERNET}, 4) == 0;
    /* An authoritative response, with recursion available. */
    const guint8 header[HEADER_SIZE] = {
        query[0], query[1],  0x84 | (query[2] & 1), 0x80 | (exists ? 0 : NO_SUCH_NAME), 0, 1,
        0,        has_answer};
    GByteArray *reply = g_byte_array_append(g_byte_array_new(), header, sizeof header);
    g_byte_array_append(reply, query + HEADER_SIZE, at + 4 - HEADER_SIZE);
    if (has_answer) {
        /* It points back at the question's name, and lives for 60 seconds. */
        static const guint8 record[] = {0xc0, HEADER_SIZE, 0, TYPE_A, 0, CLASS_INTERNET,
                                        0,    0,           0, 60,     0, 4};
        guint32 address = htonl(ws_names_resolve(names, own_name, name->str));
        g_byte_array_append(reply, record, sizeof record);
        g_byte_array_append(reply, (const guint8 *)&address, sizeof address);
    }
    return reply;
}
