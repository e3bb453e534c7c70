#include "workspaced/core/activity.h"

#include "common/fd.h"

struct WsActivity {
    WsMonitor monitor;
    GQueue running;
    WsCause cause;
    GString *ended;

    /* How many requests have come, been taken on, and reached each stage. */
    guint64 asked;
    guint64 taken;
    guint64 reached[WS_STAGE_COUNT];

    gint64 unseen;
};

WsActivity *
ws_activity_new(void)
{
    WsActivity *self = g_new0(WsActivity, 1);
    self->ended = g_string_new(NULL);
    return self;
}

void
ws_activity_free(WsActivity *self)
{
    ws_monitor_clear(&self->monitor);
    g_queue_clear(&self->running);
    g_string_free(self->ended, TRUE);
    g_free(self);
}

void
ws_activity_enter(WsActivity *self, const char *command)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&self->monitor);
    g_queue_push_tail(&self->running, (gpointer)command);
}

void
ws_activity_leave(WsActivity *self, const char *command)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&self->monitor);
    g_queue_remove(&self->running, command);
}

static void
append_command(gpointer command, gpointer data)
{
    GString *list = data;
    if (list->len < WS_MAX_MESSAGE_LENGTH)
        g_string_append_printf(list, "%s%s", list->len > 0 ? " & " : "", (const char *)command);
}

gboolean
ws_activity_ask(WsActivity *self, WsCause cause, const char *command)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&self->monitor);
    if (self->ended->len == 0)
        self->cause = cause;
    if (command != NULL)
        append_command((gpointer)command, self->ended);
    return self->asked++ == self->taken;
}

void
ws_due_clear(WsDue *due)
{
    g_free(due->message);
    g_free(due->command);
}

gboolean
ws_activity_take(WsActivity *self, WsDue *out_due)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&self->monitor);
    if (self->taken == self->asked)
        return FALSE;
    self->taken = self->asked;
    gboolean has_ended = self->ended->len > 0;
    if (!has_ended)
        g_queue_foreach(&self->running, append_command, self->ended);
    char *command = self->ended->len > 0 ? ws_command_line_tidy(self->ended->str) : NULL;
    const char *joint = command == NULL ? NULL : has_ended ? ": " : ", during: ";
    *out_due = (WsDue){self->cause, g_strconcat(ws_cause_name(self->cause), joint, command, NULL),
                       command};
    g_string_truncate(self->ended, 0);
    return TRUE;
}

void
ws_activity_reach(WsActivity *self, WsStage stage)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&self->monitor);
    for (WsStage each = 0; each <= stage; each++)
        self->reached[each] = self->taken;
}

typedef struct {
    const guint64 *count;
    guint64 wanted;
} Goal;

static gboolean
is_reached(gpointer data)
{
    const Goal *goal = data;
    return *goal->count >= goal->wanted;
}

void
ws_activity_await(WsActivity *self, WsStage stage, guint timeout_ms, GCancellable *cancellable)
{
    WsMonitorLock *lock = ws_monitor_lock(&self->monitor);
    Goal goal = {&self->reached[stage], self->asked};
    ws_monitor_unlock(lock);
    ws_monitor_await(&self->monitor, is_reached, &goal, ws_deadline_in(timeout_ms), cancellable,
                     NULL);
}

gint64
ws_activity_swap_unseen(WsActivity *self, gint64 number)
{
    G_GNUC_UNUSED g_autoptr(WsMonitorLock) lock = ws_monitor_lock(&self->monitor);
    gint64 before = self->unseen;
    self->unseen = number;
    return before;
}
