/* The SQLite database that says what exists (docs/storage-format.md). Any worker may use it.
 * This file has the connection; each table has a file of its own. */
#pragma once
#include <glib.h>
#include <sqlite3.h>

typedef struct WsCatalog WsCatalog;

/* Creates or migrates the catalog. One of a later version is refused. */
WsCatalog *ws_catalog_open(const char *path, GError **error);

/* The same for another database. Item N of the NULL-terminated @migrations takes it from version N
 * to N + 1; one that has been released never changes. Unless @is_synced, a power cut may lose the
 * last changes. */
WsCatalog *ws_database_open(const char *path, const char *const *migrations, gboolean is_synced,
                            GError **error);
void ws_catalog_free(WsCatalog *catalog);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsCatalog, ws_catalog_free)

/* Keeps other threads out until it is freed, and is undone then unless it was committed. */
typedef WsCatalog WsCatalogChange;
WsCatalogChange *ws_catalog_begin(WsCatalog *catalog, GError **error);
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_catalog_commit(WsCatalogChange *transaction, GError **error);
void ws_catalog_change_free(WsCatalogChange *transaction);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsCatalogChange, ws_catalog_change_free)

/* The value of a parameter. A statement is always a constant, and text is only ever bound. */
typedef struct {
    int type;
    const char *text;
    gint64 number;
} WsValue;
#define WS_TEXT(value) ((WsValue){SQLITE_TEXT, (value), 0})
#define WS_INT(value) ((WsValue){SQLITE_INTEGER, NULL, (gint64)(value)})
#define WS_VALUES(...) ((const WsValue[]){__VA_ARGS__, {0}})

/* Makes an item of the current row. */
typedef gpointer (*WsRowReader)(sqlite3_stmt *row, GError **error);

/* The items that @read makes of the rows of @sql. @values may be NULL. */
GPtrArray *ws_catalog_select(WsCatalog *catalog, const char *sql, const WsValue *values,
                             WsRowReader read, GDestroyNotify free_item, GError **error);

/* The first column of each row, as strings. */
GPtrArray *ws_catalog_select_texts(WsCatalog *catalog, const char *sql, const WsValue *values,
                                   GError **error);

/* Each row as a GStrv. In both, NULL is "". */
GPtrArray *ws_catalog_select_rows(WsCatalog *catalog, const char *sql, const WsValue *values,
                                  GError **error);

/* Empties the write-ahead log, where deleted rows would linger. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_catalog_wipe_log(WsCatalog *catalog, GError **error);

/* A broken UNIQUE constraint is WS_ERROR_CONFLICT. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_catalog_run(WsCatalog *catalog, const char *sql, const WsValue *values, GError **error);

/* Makes @folder, and removes each file in it for whose name @sql finds no row. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_catalog_sweep(WsCatalog *catalog, const char *folder, const char *sql, GError **error);

/* A copy of a column's text, or NULL. */
char *ws_row_text(sqlite3_stmt *row, int column);

/* The words of a column's text. */
GStrv ws_row_words(sqlite3_stmt *row, int column);
