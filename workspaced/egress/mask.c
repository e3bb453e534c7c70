#include "workspaced/egress/mask.h"

#include <string.h>

#define MAX_TEXTS 16

/* Anything shorter would turn up by chance. */
#define MIN_BASE64 8

struct WsMask {
    GPtrArray *patterns; /* the texts, newest first, since they may contain the others */
    guint texts;
    GByteArray *held;
};

WsMask *
ws_mask_new(void)
{
    WsMask *mask = g_new(WsMask, 1);
    *mask = (WsMask){g_ptr_array_new_with_free_func(g_free), 0, g_byte_array_new()};
    return mask;
}

void
ws_mask_free(WsMask *mask)
{
    g_ptr_array_unref(mask->patterns);
    g_byte_array_unref(mask->held);
    g_free(mask);
}

static gboolean
knows(const WsMask *mask, const char *pattern)
{
    return g_ptr_array_find_with_equal_func(mask->patterns, pattern, g_str_equal, NULL);
}

static void
add(WsMask *mask, const char *pattern)
{
    if (!knows(mask, pattern))
        g_ptr_array_add(mask->patterns, g_strdup(pattern));
}

/* The characters that depend on @secret alone, when @offset bytes of a group of three come first.
 */
static void
add_base64(WsMask *mask, const char *secret, gsize offset)
{
    g_autofree char *padded = g_strconcat(&"--"[2 - offset], secret, NULL);
    g_autofree char *encoded = g_base64_encode((const guchar *)padded, strlen(padded));
    encoded[strlen(padded) * 8 / 6] = '\0';
    const char *core = encoded + (offset * 8 + 5) / 6;
    if (strlen(core) >= MIN_BASE64)
        add(mask, core);
}

void
ws_mask_add_secret(WsMask *mask, const char *secret)
{
    add(mask, secret);
    g_autofree char *url = g_uri_escape_string(secret, NULL, FALSE);
    add(mask, url);
    g_autofree char *path = g_uri_escape_string(secret, "/", FALSE);
    add(mask, path);
    g_autoptr(GString) json = g_string_new(secret);
    g_string_replace(json, "\\", "\\\\", 0);
    g_string_replace(json, "\"", "\\\"", 0);
    add(mask, json->str);
    g_string_replace(json, "/", "\\/", 0);
    add(mask, json->str);
    for (gsize offset = 0; offset < 3; offset++)
        add_base64(mask, secret, offset);
}

void
ws_mask_add_text(WsMask *mask, const char *text)
{
    if (knows(mask, text))
        return;
    if (mask->texts == MAX_TEXTS)
        g_ptr_array_remove_index(mask->patterns, --mask->texts);
    g_ptr_array_insert(mask->patterns, 0, g_strdup(text));
    mask->texts++;
}

static void
blank(GByteArray *bytes, const char *pattern)
{
    gsize length = strlen(pattern);
    guint8 *end = bytes->data + bytes->len;
    for (guint8 *at = bytes->data; (at = memmem(at, end - at, pattern, length)) != NULL;
         at += length)
        memset(at, '*', length);
}

/* What is held back shows in the timing and the framing of what is passed on. Were it only what
 * does begin a secret, a guest whose own text is echoed could guess one byte by byte. So it is all
 * that could, going by length alone: the end of the last line, since no secret has a control
 * character. */
static gsize
count_held(const GByteArray *bytes, gsize longest)
{
    gsize count = 0;
    while (count + 1 < longest && count < bytes->len &&
           !g_ascii_iscntrl(bytes->data[bytes->len - 1 - count]))
        count++;
    return count;
}

void
ws_mask_feed(WsMask *mask, const void *data, gsize size, GByteArray *out)
{
    GByteArray *held = g_byte_array_append(mask->held, data, size);
    if (held->len == 0)
        return;
    gsize longest = 0;
    for (guint i = 0; i < mask->patterns->len; i++) {
        blank(held, mask->patterns->pdata[i]);
        longest = MAX(longest, strlen(mask->patterns->pdata[i]));
    }
    gsize passed = held->len - count_held(held, longest);
    g_byte_array_append(out, held->data, passed);
    g_byte_array_remove_range(held, 0, passed);
}

void
ws_mask_flush(WsMask *mask, GByteArray *out)
{
    g_byte_array_append(out, mask->held->data, mask->held->len);
    g_byte_array_set_size(mask->held, 0);
}
