#include "workspaced/peer.h"

#include <string.h>

char *
ws_peer_network(GSocketConnection *connection)
{
    g_autoptr(GSocketAddress) remote = g_socket_connection_get_remote_address(connection, NULL);
    if (remote == NULL || !G_IS_INET_SOCKET_ADDRESS(remote))
        return NULL;
    GInetAddress *address = g_inet_socket_address_get_address(G_INET_SOCKET_ADDRESS(remote));
    if (g_inet_address_get_family(address) == G_SOCKET_FAMILY_IPV4)
        return g_inet_address_to_string(address);
    guint8 bytes[16] = {0};
    memcpy(bytes, g_inet_address_to_bytes(address), sizeof bytes / 2);
    g_autoptr(GInetAddress) network = g_inet_address_new_from_bytes(bytes, G_SOCKET_FAMILY_IPV6);
    g_autofree char *text = g_inet_address_to_string(network);
    return g_strconcat(text, "/64", NULL);
}
