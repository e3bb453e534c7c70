#include "workspaced/random.h"

#include <glib.h>
#include <unistd.h>

#define SIZE 32

char *
ws_random_text(const char *prefix)
{
    guint8 bytes[SIZE];
    if (getentropy(bytes, sizeof bytes) < 0)
        g_error("The system gives no random bytes");
    GString *text = g_string_new(prefix);
    for (gsize i = 0; i < sizeof bytes; i++)
        g_string_append_printf(text, "%02x", bytes[i]);
    return g_string_free(text, FALSE);
}
