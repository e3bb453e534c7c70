#include "workspaced/api/e2b/multipart.h"

#include <libsoup/soup.h>
#include <string.h>

#include "common/error.h"

#define MAX_BOUNDARY 70
#define MAX_HEAD (32 * 1024)
#define DISPOSITION "Content-Disposition:"

struct WsMultipart {
    WsDialogue *dialogue;
    char *delimiter;
    GByteArray *unread;
};

static char *
find_parameter(const char *header, const char *name)
{
    const char *list = header != NULL ? strchr(header, ';') : NULL;
    if (list == NULL)
        return NULL;
    GHashTable *parameters = soup_header_parse_semi_param_list(list + 1);
    char *value = g_strdup(g_hash_table_lookup(parameters, name));
    soup_header_free_param_list(parameters);
    return value;
}

WsMultipart *
ws_multipart_new(WsDialogue *dialogue, GError **error)
{
    g_autofree char *boundary =
        find_parameter(ws_dialogue_header(dialogue, "Content-Type"), "boundary");
    if (boundary == NULL || *boundary == '\0' || strlen(boundary) > MAX_BOUNDARY)
        return ws_fail_null(error, WS_ERROR_INVALID,
                            "a multipart body needs a boundary of up to %d characters",
                            MAX_BOUNDARY);
    /* So the first delimiter looks like the others. */
    WsMultipart self = {dialogue, g_strconcat("\r\n--", boundary, NULL),
                        g_byte_array_append(g_byte_array_new(), (const guint8 *)"\r\n", 2)};
    return g_memdup2(&self, sizeof self);
}

void
ws_multipart_free(WsMultipart *multipart)
{
    g_free(multipart->delimiter);
    g_byte_array_unref(multipart->unread);
    g_free(multipart);
}

static gboolean
read_more(WsMultipart *self, GError **error)
{
    gssize count = ws_dialogue_read(self->dialogue, self->unread, error);
    return count > 0 ||
           (count == 0 && ws_fail(error, WS_ERROR_INVALID, "the multipart body is cut short"));
}

/* The offset of @text in what is unread, or -1. */
static gssize
find(const WsMultipart *self, const char *text)
{
    const guint8 *found = memmem(self->unread->data, self->unread->len, text, strlen(text));
    return found != NULL ? found - self->unread->data : -1;
}

gssize
ws_multipart_read(WsMultipart *multipart, GByteArray *bytes, GError **error)
{
    GByteArray *unread = multipart->unread;
    gsize length = strlen(multipart->delimiter);
    gssize count = 0;
    while ((count = find(multipart, multipart->delimiter)) < 0 && unread->len <= length) {
        if (!read_more(multipart, error))
            return -1;
    }
    /* The last bytes may be the start of a delimiter. */
    count = count >= 0 ? count : (gssize)(unread->len - length);
    g_byte_array_append(bytes, unread->data, count);
    g_byte_array_remove_range(unread, 0, count);
    return count;
}

/* Skips to the next part, and gives its head; or NULL after the last. */
static gboolean
read_head(WsMultipart *self, char **out_head, GError **error)
{
    g_autoptr(GByteArray) skipped = g_byte_array_new();
    gssize count = 0;
    while ((count = ws_multipart_read(self, g_byte_array_set_size(skipped, 0), error)) > 0)
        continue;
    if (count < 0)
        return FALSE;
    g_byte_array_remove_range(self->unread, 0, strlen(self->delimiter));
    while (find(self, "--") != 0 && (count = find(self, "\r\n\r\n")) < 0) {
        if (self->unread->len > MAX_HEAD)
            return ws_fail(error, WS_ERROR_INVALID, "the head of a part is too long");
        if (!read_more(self, error))
            return FALSE;
    }
    *out_head = find(self, "--") == 0 ? NULL : g_strndup((const char *)self->unread->data, count);
    if (*out_head != NULL)
        g_byte_array_remove_range(self->unread, 0, count + 4);
    return TRUE;
}

/* Browsers, and the SDKs with them, escape just these three. */
static char *
unescape_file_name(const char *text)
{
    GString *name = g_string_new(text);
    g_string_replace(name, "%22", "\"", 0);
    g_string_replace(name, "%0A", "\n", 0);
    g_string_replace(name, "%0D", "\r", 0);
    return g_string_free(name, FALSE);
}

/* Python doubles a backslash, as a quoted string needs, and JavaScript does not. */
static char *
double_backslashes(const char *line)
{
    GString *text = g_string_new(line);
    g_string_replace(text, "\\\\", "\\", 0);
    g_string_replace(text, "\\", "\\\\", 0);
    return g_string_free(text, FALSE);
}

static char *
find_file_name(const char *head, const char *name)
{
    g_auto(GStrv) lines = g_strsplit(head, "\r\n", -1);
    for (GStrv line = lines; *line != NULL; line++) {
        if (g_ascii_strncasecmp(*line, DISPOSITION, strlen(DISPOSITION)) != 0)
            continue;
        g_autofree char *header = double_backslashes(*line);
        g_autofree char *field = find_parameter(header, "name");
        g_autofree char *file_name = find_parameter(header, "filename");
        return g_strcmp0(field, name) == 0 ? unescape_file_name(file_name) : NULL;
    }
    return NULL;
}

gboolean
ws_multipart_next(WsMultipart *multipart, const char *name, char **out_file_name, GError **error)
{
    for (;;) {
        g_autofree char *head = NULL;
        if (!read_head(multipart, &head, error))
            return FALSE;
        *out_file_name = head != NULL ? find_file_name(head, name) : NULL;
        if (head == NULL || *out_file_name != NULL)
            return TRUE;
    }
}
