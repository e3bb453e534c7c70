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
#define WS_PLACEHOLDER_NODE "placeholder"

typedef struct {
    gboolean has_kvm;
    guint cpus;
    guint memory_mib;
} WsVmShape;

/* Raised with any change to the command line after which a saved VM could not be restored. */
#define WS_DEVICES_VERSION 1

/* Appends the arguments after the program's name. Each VM needs the file "system". One that boots
 * needs "kernel" and "initramfs"; any other waits to be restored, and maps "ram" privately. */
void ws_command_line_append(GStrvBuilder *argv, const WsVmShape *shape, gboolean boots);
