#include "workspaced/runtime/microvm/drive.h"

#include <fcntl.h>

#include "common/error.h"
#include "common/fd.h"
#include "workspaced/runtime/microvm/command-line.h"

/* A layer's descriptors are the set numbered as its depth. QEMU picks the one with the access that
 * it needs, and moves to the read-only one when the layer is sealed. */
static gboolean
add_descriptor(WsQmp *qmp, const char *path, guint depth, int access, GError **error)
{
    ws_autofd int fd = open(path, access | O_CLOEXEC);
    if (fd < 0)
        return ws_fail_errno(error, "cannot open the layer %s", path);
    return ws_qmp_run(qmp, fd, error, "add-fd", "{'fdset-id': %u, 'opaque': '%s'}", depth,
                      access == O_RDWR ? "writable" : "read-only");
}

static gboolean
add_node(WsQmp *qmp, const char *path, guint depth, gboolean is_top, gboolean is_backed,
         GError **error)
{
    if (!add_descriptor(qmp, path, depth, O_RDONLY, error) ||
        (is_top && !add_descriptor(qmp, path, depth, O_RDWR, error)))
        return FALSE;
    /* The backing is always stated, so one that a layer's header names is never opened. */
    g_autofree char *format = depth == 0 ? g_strdup("'raw'")
                              : is_backed
                                  ? g_strdup_printf("'qcow2', 'backing': 'layer%u'", depth - 1)
                                  : g_strdup("'qcow2', 'backing': null");
    return ws_qmp_run(qmp, -1, error, "blockdev-add",
                      "{'node-name': 'layer%u', 'driver': %s, 'read-only': %s, 'discard': 'unmap',"
                      " 'file': {'driver': 'file', 'filename': '/dev/fdset/%u', 'locking': 'off'}}",
                      depth, format, is_top ? "false" : "true", depth);
}

gboolean
ws_drive_attach(WsQmp *qmp, const char *const *layers, guint64 size, GError **error)
{
    guint top = g_strv_length((GStrv)layers) - 1;
    for (guint depth = 0; depth <= top; depth++) {
        if (!add_node(qmp, layers[depth], depth, depth == top, TRUE, error))
            return FALSE;
    }
    return ws_qmp_run(qmp, -1, error, "blockdev-reopen",
                      "{'options': [{'node-name': '" WS_DISK_NODE "', 'driver': 'raw',"
                      " 'discard': 'unmap', 'file': 'layer%u'}]}",
                      top) &&
           ws_qmp_run(qmp, -1, error, "block_resize",
                      "{'node-name': '" WS_DISK_NODE "', 'size': %" G_GUINT64_FORMAT "}", size);
}

static gboolean
switch_to(WsQmp *qmp, guint depth, GError **error)
{
    return ws_qmp_run(qmp, -1, error, "blockdev-snapshot",
                      "{'node': 'layer%u', 'overlay': 'layer%u'}", depth - 1, depth);
}

/* The node has its own copy of the read-only descriptor by now, and nothing reopens it again. */
static gboolean
drop_descriptors(WsQmp *qmp, guint depth, GError **error)
{
    return ws_qmp_run(qmp, -1, error, "remove-fd", "{'fdset-id': %u}", depth);
}

gboolean
ws_drive_push(WsQmp *qmp, const char *path, guint depth, GError **error)
{
    return add_node(qmp, path, depth, TRUE, FALSE, error) && switch_to(qmp, depth, error) &&
           drop_descriptors(qmp, depth - 1, error);
}

typedef enum {
    NODE_ABSENT,
    NODE_WRITABLE,
    NODE_SEALED
} NodeState;

static NodeState
find_node(json_object *nodes, guint depth)
{
    g_autofree char *wanted = g_strdup_printf("layer%u", depth);
    gsize count = json_object_is_type(nodes, json_type_array) ? json_object_array_length(nodes) : 0;
    for (gsize i = 0; i < count; i++) {
        g_auto(WsJsonReader) node = ws_json_reader(json_object_array_get_idx(nodes, i));
        g_autofree char *name = ws_json_read_string(&node, "node-name");
        if (g_strcmp0(name, wanted) == 0)
            return ws_json_read_bool(&node, "ro", FALSE) ? NODE_SEALED : NODE_WRITABLE;
    }
    return NODE_ABSENT;
}

gboolean
ws_drive_reconcile(WsQmp *qmp, const char *const *layers, GError **error)
{
    guint top = g_strv_length((GStrv)layers) - 1;
    g_autoptr(json_object) nodes =
        ws_qmp_query(qmp, -1, error, "query-named-block-nodes", "{'flat': true}");
    if (nodes == NULL)
        return FALSE;
    if (find_node(nodes, top) == NODE_ABSENT)
        return ws_drive_push(qmp, layers[top], top, error);
    if (find_node(nodes, top - 1) == NODE_WRITABLE && !switch_to(qmp, top, error))
        return FALSE;
    /* Most often they are gone already, and QEMU says so. */
    drop_descriptors(qmp, top - 1, NULL);
    return TRUE;
}
