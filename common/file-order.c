#include "common/file-order.h"

#include <string.h>

#include "common/error.h"
#include "common/fd.h"

#define TYPE "(ayuuuutxutayaya(ayay)a(tt))"
#define MAX_SIZE (256 * 1024 * 1024)

gboolean
ws_file_order_write(int fd, const WsFileOrder *order)
{
    g_autoptr(GVariant) whole = g_variant_ref_sink(g_variant_new(
        "(^ayuuuutxut^ay^ay@a(ayay)@a(tt))", order->path, order->mode, order->uid, order->gid,
        order->flags, order->size, order->mtime_s, order->mtime_ns, order->device,
        order->link_target, order->first_name, order->xattrs, order->ranges));
    guint32 size = g_variant_get_size(whole);
    return ws_fd_write_all(fd, &size, sizeof size) &&
           ws_fd_write_all(fd, g_variant_get_data(whole), size);
}

static gboolean
check_path(const char *path, GError **error)
{
    return (path[0] == '/' && strstr(path, "/../") == NULL && !g_str_has_suffix(path, "/..")) ||
           ws_fail(error, WS_ERROR_CORRUPT, "\"%s\" is not a path on the disk", path);
}

gboolean
ws_file_order_read(int fd, WsFileOrder *out_order, GError **error)
{
    guint32 size = 0;
    gssize count = ws_fd_read_all(fd, &size, sizeof size);
    if (count == 0)
        return TRUE;
    if (size > MAX_SIZE)
        return ws_fail(error, WS_ERROR_CORRUPT, "an item in the list of files is too large");
    g_autofree guint8 *bytes = g_malloc(size);
    if (count != sizeof size || ws_fd_read_all(fd, bytes, size) != size)
        return ws_fail(error, WS_ERROR_CORRUPT, "the list of files is cut short");

    g_autoptr(GBytes) held = g_bytes_new_take(g_steal_pointer(&bytes), size);
    WsFileOrder *order = out_order;
    order->whole = g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(TYPE), held, FALSE));
    g_variant_get(order->whole, "(^&ayuuuutxut^&ay^&ay@a(ayay)@a(tt))", &order->path, &order->mode,
                  &order->uid, &order->gid, &order->flags, &order->size, &order->mtime_s,
                  &order->mtime_ns, &order->device, &order->link_target, &order->first_name,
                  &order->xattrs, &order->ranges);
    return check_path(order->path, error) &&
           (order->first_name[0] == '\0' || check_path(order->first_name, error));
}

void
ws_file_order_clear(WsFileOrder *order)
{
    g_clear_pointer(&order->xattrs, g_variant_unref);
    g_clear_pointer(&order->ranges, g_variant_unref);
    g_clear_pointer(&order->whole, g_variant_unref);
}
