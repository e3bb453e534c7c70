/* The catalog's row for each workspace. */
#pragma once
#include "common/order.h"
#include "devcontainer/plan.h"
#include "snapshots/image.h"
#include "workspaced/core/catalog.h"
#include "workspaced/core/state.h"

/* How far the lifecycle commands have come. It belongs to the disk: a rollback restores it. */
typedef struct {
    WsHook next_hook;   /* the first that is due, or WS_HOOK_COUNT */
    gboolean is_set_up; /* all have passed once */
} WsLifecycle;

typedef struct {
    char *id;
    char *name; /* the full one: see common/names.h */
    char *owner;
    gint64 created; /* seconds since 1970 */
    WsOrder *order; /* with the defaults filled in */
    gint64 edition; /* of the config in @order and of the next three: see editions.h */
    WsPlan *plan;
    WsImage *image;     /* NULL until it has been fetched */
    char *source_alias; /* a second place at which the source is mounted, or NULL */

    /* Never stored: the WsServiceImages from ws_provision(), for ws_set_up_furnish(); or NULL. */
    GPtrArray *service_images;

    WsState state;
    char *failure; /* of the lifecycle command that is due, or NULL */
    WsLifecycle lifecycle;
    char *accelerator;  /* of the last boot */
    char *top_layer;    /* the one that is written; NULL until there is a disk */
    gint64 head;        /* the checkpoint that the present descends from; 0 until there is one */
    gint64 last_number; /* the highest that a checkpoint has had: none is used twice */
    guint64 quiet_size; /* see quiet.h */
    char *ram;          /* see ram.h; only while it is suspended, and nothing has used it */

    /* Of a fork: the workspace and the checkpoint that it came from. */
    char *origin_id;
    char *origin_name;
    gint64 origin_number;
} WsRecord;

/* One that is being created, with a new id, and no order or plan yet. */
WsRecord *ws_record_new(const char *name);

/* The same with @id, unless that is NULL. */
WsRecord *ws_record_new_with_id(const char *name, const char *id);
void ws_record_free(WsRecord *record);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WsRecord, ws_record_free)

/* Inserts or updates. A name that another workspace has is WS_ERROR_CONFLICT. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_record_save(WsCatalog *catalog, const WsRecord *record, GError **error);

WsRecord *ws_record_find(WsCatalog *catalog, const char *name, GError **error);

/* The failure of that for a name that no workspace has. */
void ws_record_set_missing(GError **error, const char *name);

WsRecord *ws_record_load(WsCatalog *catalog, const char *id, GError **error);

/* All WsRecords, by name. */
GPtrArray *ws_record_list(WsCatalog *catalog, GError **error);

/* The WsRecords of a workspace's forks, by name. */
GPtrArray *ws_record_list_forks(WsCatalog *catalog, const char *id, GError **error);

/* A WsRecord for each edition of a workspace but its present one, oldest first. */
GPtrArray *ws_record_list_shelved(WsCatalog *catalog, const char *id, GError **error);

/* With its checkpoints. */
G_GNUC_WARN_UNUSED_RESULT
gboolean ws_record_delete(WsCatalog *catalog, const char *id, GError **error);

/* The stored form of an image, and back. Mistakes are left in @reader. */
json_object *ws_record_describe_image(const WsImage *image);
WsImage *ws_record_read_image(WsJsonReader *reader);

/* @next_hook is a hook's name; any other text, or NULL, says that none is due. */
WsLifecycle ws_lifecycle_of(const char *next_hook, gboolean is_set_up);

/* The two columns that hold a WsLifecycle, here and in a checkpoint's row. */
#define WS_LIFECYCLE_VALUES(lifecycle)                                                             \
    WS_TEXT((lifecycle).next_hook < WS_HOOK_COUNT ? ws_hook_name((lifecycle).next_hook) : NULL),   \
        WS_INT((lifecycle).is_set_up)
WsLifecycle ws_row_lifecycle(sqlite3_stmt *row, int first_column);
