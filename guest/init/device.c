#include "guest/init/device.h"

#include <string.h>
#include <unistd.h>

#include "common/error.h"
#include "common/fd.h"

#define WAIT_MS (30 * 1000)

gboolean
ws_device_keep_waiting(gint64 *deadline)
{
    if (*deadline == 0)
        *deadline = ws_deadline_in(WAIT_MS);
    g_usleep(1000);
    return g_get_monotonic_time() < *deadline;
}

static char *
look_for(const char *class_folder, const char *attribute, const char *value)
{
    g_autoptr(GDir) folder = g_dir_open(class_folder, 0, NULL);
    for (const char *name; folder != NULL && (name = g_dir_read_name(folder)) != NULL;) {
        g_autofree char *path = g_build_filename(class_folder, name, attribute, NULL);
        g_autofree char *device = g_build_filename("/dev", name, NULL);
        g_autofree char *text = NULL;
        if (g_file_get_contents(path, &text, NULL, NULL) && strcmp(g_strchomp(text), value) == 0 &&
            access(device, F_OK) == 0)
            return g_steal_pointer(&device);
    }
    return NULL;
}

static char *
find(const char *class_folder, const char *attribute, const char *value, GError **error)
{
    gint64 deadline = 0;
    do {
        char *device = look_for(class_folder, attribute, value);
        if (device != NULL)
            return device;
    } while (ws_device_keep_waiting(&deadline));
    return ws_fail_null(error, WS_ERROR_NOT_FOUND, "%s has no device \"%s\"", class_folder, value);
}

char *
ws_device_find_disk(const char *serial, GError **error)
{
    return find("/sys/block", "serial", serial, error);
}

char *
ws_device_find_port(const char *name, GError **error)
{
    return find("/sys/class/virtio-ports", "name", name, error);
}
