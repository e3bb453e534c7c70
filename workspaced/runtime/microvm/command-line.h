/* QEMU's command line. It holds only constants and numbers: QEMU finds its files by fixed names in
 * its current folder, so no path is ever quoted for it. */
#pragma once
#include <glib.h>

/* The descriptors of the listening sockets that QEMU inherits. */
enum {
    WS_QMP_FD = 3,
    WS_CHANNEL_FD = 4
};

/* The block node that the guest's workspace disk reads from. */
#define WS_DISK_NODE "disk"

typedef struct {
    gboolean has_kvm;
    guint cpus;
    guint memory_mib;
} WsVmShape;

/* Appends the arguments after the program's name. The files are "kernel", "initramfs", "system"
 * and "ram". A template boots and writes its RAM to that file; any other VM waits to be restored,
 * and keeps its changes to the RAM to itself. */
void ws_command_line_append(GStrvBuilder *argv, const WsVmShape *shape, gboolean is_template);
