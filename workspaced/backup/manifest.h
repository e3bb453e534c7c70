/* The list of what makes up a backup (docs/storage-format.md). */
#pragma once
#include <glib.h>

/* Names in the state folder. */
#define WS_MANIFEST_CATALOG "catalog.db"
#define WS_MANIFEST_CONFIG "config.json"

typedef struct {
    GHashTable *files; /* the SHA-256 of each, by its path in the state folder */
    GHashTable *refs;  /* the commit of each, by its name */
} WsBackupManifest;

WsBackupManifest *ws_backup_manifest_new(void);
void ws_backup_manifest_free(WsBackupManifest *manifest);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsBackupManifest, ws_backup_manifest_free)

char *ws_backup_manifest_format(const WsBackupManifest *manifest);

/* Damage is WS_ERROR_CORRUPT. No path in the result leads out of a folder. */
WsBackupManifest *ws_backup_manifest_parse(const char *text, gsize size, GError **error);
