#include "common/labels.h"

#include <stdlib.h>
#include <string.h>

#include "common/error.h"

#define KEY_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-/"

static gboolean
is_value(const char *text)
{
    if (strlen(text) > WS_MAX_LABEL_VALUE || !g_utf8_validate(text, -1, NULL))
        return FALSE;
    while (*text != '\0' && !g_unichar_iscntrl(g_utf8_get_char(text)))
        text = g_utf8_next_char(text);
    return *text == '\0';
}

static gboolean
check_one(const char *label, WsLabelForm form, GError **error)
{
    gsize length = strcspn(label, "=");
    gboolean has_value = label[length] == '=';
    if (!g_ascii_isalnum(*label) || strspn(label, KEY_CHARACTERS) != length ||
        length > WS_MAX_LABEL_KEY)
        return ws_fail(error, WS_ERROR_INVALID,
                       "the label \"%.100s\" has no valid key; use up to %d letters, digits and "
                       "._-/, starting with a letter or digit",
                       label, WS_MAX_LABEL_KEY);
    if (form == WS_LABELS_WHOLE && !has_value)
        return ws_fail(error, WS_ERROR_INVALID, "the label \"%s\" has no value; write KEY=VALUE",
                       label);
    if (form == WS_LABELS_KEYS && has_value)
        return ws_fail(error, WS_ERROR_INVALID, "a label is removed by its key; write just %.*s",
                       (int)length, label);
    return !has_value || is_value(label + length + 1) ||
           ws_fail(error, WS_ERROR_INVALID,
                   "the label %.*s has no valid value; use up to %d bytes of UTF-8, with no "
                   "control character",
                   (int)length, label, WS_MAX_LABEL_VALUE);
}

gboolean
ws_labels_check(GStrv labels, WsLabelForm form, GError **error)
{
    if (labels != NULL && g_strv_length(labels) > WS_MAX_LABELS)
        return ws_fail(error, WS_ERROR_INVALID, "a workspace can have %d labels at most",
                       WS_MAX_LABELS);
    for (; labels != NULL && *labels != NULL; labels++) {
        if (!check_one(*labels, form, error))
            return FALSE;
    }
    return TRUE;
}

static int
compare(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static GStrv
put_all(GStrv merged, GStrv labels)
{
    for (; labels != NULL && *labels != NULL; labels++) {
        g_auto(GStrv) parts = g_strsplit(*labels, "=", 2);
        merged = g_environ_setenv(merged, parts[0], parts[1], TRUE);
    }
    return merged;
}

GStrv
ws_labels_merge(GStrv labels, GStrv removed_keys, GStrv added)
{
    GStrv merged = put_all(g_new0(char *, 1), labels);
    for (; removed_keys != NULL && *removed_keys != NULL; removed_keys++)
        merged = g_environ_unsetenv(merged, *removed_keys);
    merged = put_all(merged, added);
    qsort(merged, g_strv_length(merged), sizeof *merged, compare);
    return merged;
}

gboolean
ws_labels_match(GStrv labels, GStrv selectors)
{
    for (; selectors != NULL && *selectors != NULL; selectors++) {
        g_auto(GStrv) parts = g_strsplit(*selectors, "=", 2);
        const char *value = g_environ_getenv(labels, parts[0]);
        if (value == NULL || (parts[1] != NULL && !g_str_equal(parts[1], value)))
            return FALSE;
    }
    return TRUE;
}
