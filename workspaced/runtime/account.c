#include "workspaced/runtime/account.h"

#include "common/error.h"

typedef struct {
    const char *name; /* of the quota, and of the flag */
    guint shift;
    const char *unit;
} Resource;

void
ws_account_clear(WsAccount *account)
{
    g_clear_pointer(&account->user, g_free);
}

static gboolean
check(const char *user, const Resource *resource, guint64 most, guint64 used, guint64 asked,
      GError **error)
{
    guint shift = resource->shift;
    const char *unit = resource->unit;
    return used + asked <= most ||
           ws_fail(error, asked > most ? WS_ERROR_TOO_LARGE : WS_ERROR_EXHAUSTED,
                   "the quota of %s for %s is %" G_GUINT64_FORMAT "%s, with %" G_GUINT64_FORMAT
                   "%s in use and %" G_GUINT64_FORMAT "%s asked for; %sgive less with --%s, or ask "
                   "an admin for more",
                   user, resource->name, most >> shift, unit, used >> shift, unit, asked >> shift,
                   unit, asked > most ? "" : "stop or suspend a workspace, ", resource->name);
}

gboolean
ws_account_check(const WsAccount *account, const WsLoad *used, const WsLoad *asked, GError **error)
{
    static const Resource cpus = {"cpus", 0, ""};
    static const Resource memory = {"memory", 20, "M"};
    return account->user == NULL ||
           (check(account->user, &cpus, account->max_cpus, used->cpus, asked->cpus, error) &&
            check(account->user, &memory, account->max_memory, used->memory, asked->memory, error));
}
