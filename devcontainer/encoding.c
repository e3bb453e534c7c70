#include "devcontainer/encoding.h"

#include <string.h>

#include "devcontainer/place.h"

#define UTF8_BOM "\xef\xbb\xbf"

/* JSON starts with an ASCII character, so even without a BOM the zero bytes tell the encoding. */
static const char *
detect_encoding(const guint8 *data, gsize size)
{
    if (size < 2)
        return "UTF-8";
    gboolean is_wide = size >= 4 && data[2] == 0;
    if (data[0] == 0 && data[1] == 0)
        return "UTF-32BE";
    if (data[0] == 0 || (data[0] == 0xfe && data[1] == 0xff))
        return "UTF-16BE";
    if (data[1] == 0 || (data[0] == 0xff && data[1] == 0xfe))
        return is_wide && data[3] == 0 ? "UTF-32LE" : "UTF-16LE";
    return "UTF-8";
}

/* Converts as much as is valid, and says whether that was all. */
static GString *
convert(const char *data, gsize size, const char *encoding, gboolean *out_is_whole)
{
    gsize read = 0;
    gsize written = 0;
    g_autofree char *text = g_convert(data, (gssize)size, "UTF-8", encoding, &read, &written, NULL);
    *out_is_whole = text != NULL && read == size;
    if (text == NULL)
        text = g_convert(data, (gssize)read, "UTF-8", encoding, NULL, &written, NULL);
    return g_string_new_len(text, text == NULL ? 0 : (gssize)written);
}

char *
ws_decode_text_file(const char *file, GBytes *bytes, GError **error)
{
    gsize size = 0;
    const char *data = g_bytes_get_data(bytes, &size);
    const char *encoding = detect_encoding((const guint8 *)data, size);
    gboolean is_whole = TRUE;
    g_autoptr(GString) text = g_str_equal(encoding, "UTF-8")
                                  ? g_string_new_len(data, (gssize)size)
                                  : convert(data, size, encoding, &is_whole);
    if (g_str_has_prefix(text->str, UTF8_BOM))
        g_string_erase(text, 0, strlen(UTF8_BOM));

    const char *end = NULL;
    gboolean is_valid = g_utf8_validate_len(text->str, text->len, &end);
    if (is_valid && is_whole)
        return g_strdup(text->str);
    WsPlace place = ws_place_at(file, text->str, end - text->str);
    if (!is_valid && *end == '\0')
        return ws_fail_null_at(error, place, "there is a NUL character here");
    return ws_fail_null_at(error, place, "this is not %s; save the file as UTF-8", encoding);
}
