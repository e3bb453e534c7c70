/* The labels that a user puts on a workspace: a list of KEY=VALUE. Any list may be NULL. */
#pragma once
#include <glib.h>

#define WS_MAX_LABELS 64
#define WS_MAX_LABEL_KEY 63
#define WS_MAX_LABEL_VALUE 255

typedef enum {
    WS_LABELS_WHOLE,     /* KEY=VALUE */
    WS_LABELS_KEYS,      /* KEY */
    WS_LABELS_SELECTORS, /* either */
} WsLabelForm;

G_GNUC_WARN_UNUSED_RESULT
gboolean ws_labels_check(GStrv labels, WsLabelForm form, GError **error);

/* These two take only lists that have been checked. */

/* @labels less @removed_keys, and with @added; sorted. Of two with one key, the later wins. */
GStrv ws_labels_merge(GStrv labels, GStrv removed_keys, GStrv added);

/* Whether @labels has every one of @selectors. */
gboolean ws_labels_match(GStrv labels, GStrv selectors);
