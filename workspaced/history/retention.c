#include "workspaced/history/retention.h"

#define HOUR_US (G_GINT64_CONSTANT(3600) * G_USEC_PER_SEC)

typedef struct {
    guint count;
    const WsCheckpoint *last;
} Children;

static Children *
find_children(const GPtrArray *checkpoints, GHashTable *by_parent)
{
    Children *all = g_new0(Children, checkpoints->len);
    for (guint i = 0; i < checkpoints->len; i++) {
        WsCheckpoint *each = checkpoints->pdata[i];
        g_hash_table_insert(by_parent, &each->number, &all[i]);
        Children *siblings = g_hash_table_lookup(by_parent, &each->parent);
        if (siblings != NULL)
            *siblings = (Children){siblings->count + 1, each};
    }
    return all;
}

/* Of each hour or day the last stays, since it holds all that the others changed. */
static gboolean
is_expired(const WsCheckpoint *checkpoint, const WsCheckpoint *next, const WsRetention *retention,
           gint64 now_us)
{
    guint64 age_ms = MAX(now_us - checkpoint->time_us, 0) / 1000;
    if (age_ms <= retention->all_ms)
        return FALSE;
    gint64 period_us = age_ms <= retention->hourly_ms  ? HOUR_US
                       : age_ms <= retention->daily_ms ? 24 * HOUR_US
                                                       : 0;
    return period_us == 0 || checkpoint->time_us / period_us == next->time_us / period_us;
}

static gboolean
is_among(gint64 number, const gint64 *numbers, guint count)
{
    for (guint i = 0; i < count; i++) {
        if (numbers[i] == number)
            return TRUE;
    }
    return FALSE;
}

GPtrArray *
ws_retention_choose(const GPtrArray *checkpoints, gint64 head, const gint64 *anchors,
                    guint anchor_count, const WsRetention *retention, gint64 now_us)
{
    g_autoptr(GHashTable) by_parent = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autofree Children *children = find_children(checkpoints, by_parent);
    GPtrArray *chosen = g_ptr_array_new();
    for (guint i = 0; i < checkpoints->len; i++) {
        WsCheckpoint *each = checkpoints->pdata[i];
        if (ws_cause_is_automatic(each->cause) && *each->tags == NULL &&
            (each->commit != NULL || each->commit_error != NULL) && each->number != head &&
            children[i].count == 1 && each->is_poisoned == children[i].last->is_poisoned &&
            !is_among(each->number, anchors, anchor_count) &&
            is_expired(each, children[i].last, retention, now_us))
            g_ptr_array_add(chosen, each);
    }
    return chosen;
}
