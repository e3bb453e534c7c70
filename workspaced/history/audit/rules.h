/* The rules of `audit`, which are data (docs/history.md). */
#pragma once
#include "snapshots/diff.h"

typedef enum {
    WS_AUDIT_TEST_ANY, /* any change but one of the time alone */
    WS_AUDIT_TEST_SETUID,
    WS_AUDIT_TEST_CAPABILITIES,
    WS_AUDIT_TEST_SHADOWS,
    WS_AUDIT_TEST_COUNT,
} WsAuditTest;

typedef struct {
    char *name; /* several may have the same */
    char *why;
    guint kinds; /* a bit for each WsChangeKind */
    WsAuditTest test;
    GRegex *ignoring; /* lines that do not count; or NULL */

    /* private */
    GPtrArray *paths;
    GPtrArray *folders;
    GPtrArray *exceptions;
} WsAuditRule;

/* An empty array that owns its WsAuditRules. */
GPtrArray *ws_audit_rules_new(void);

/* Adds the rules of the file at @path, after taking out those that it disables. In a pattern,
 * "$PATH" stands for each of @program_folders. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_audit_rules_load(GPtrArray *rules, const char *path, const char *const *program_folders,
                             GError **error);

/* @path is as the workspace sees it, after ws_text_encode(). A link is also covered in the place of
 * a folder that a pattern names, since it takes all below that out of the rule's sight. */
gboolean ws_audit_rule_covers(const WsAuditRule *rule, const char *path, gboolean is_link);
