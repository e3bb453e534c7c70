/* workspace mcp: the operator's flags, which are all that the model's tools are ever granted. */
#include <fcntl.h>
#include <unistd.h>

#include "client/cli/commands.h"
#include "client/cli/image-grants.h"
#include "client/cli/logins.h"
#include "client/cli/up-flags.h"
#include "client/mcp/server.h"
#include "common/fd.h"
#include "common/places.h"
#include "common/units.h"

#define DEFAULT_PAGE_SIZE (16 * 1024)
#define MIN_PAGE_SIZE (4 * 1024)
#define MAX_PAGE_SIZE (256 * 1024)

typedef struct {
    char *workspace;
    char *folder;
    char *max_output;
    gboolean allows_delete;
    WsOrder *order;
} Flags;

static void
flags_clear(Flags *flags)
{
    g_free(flags->workspace);
    g_free(flags->folder);
    g_free(flags->max_output);
    ws_order_free(flags->order);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Flags, flags_clear)

/* Someone who gives --egress with --workspace must not think that it applies. */
static gboolean
check_pinned(const Flags *flags, GError **error)
{
    g_autoptr(json_object) given = ws_order_to_json(flags->order);
    g_autoptr(json_object) none = ws_order_to_json(&(WsOrder){0});
    if (flags->folder != NULL || flags->allows_delete || !json_object_equal(given, none))
        return ws_fail_usage(error, "with --workspace no workspace is made, so only --max-output "
                                    "and --server go with it");
    return ws_reference_check(flags->workspace, error) || ws_blame_flag("--workspace", error);
}

static gboolean
parse(WsCli *cli, Flags *flags, GError **error)
{
    const GOptionArg text = G_OPTION_ARG_FILENAME;
    const GOptionEntry options[] = {
        {"workspace", 0, 0, text, &flags->workspace, "Offer only this workspace", "NAME"},
        {"folder", 0, 0, text, &flags->folder,
         "Where workspaces may be copied from; default: the current one", "DIR"},
        {"max-output", 0, 0, text, &flags->max_output, "The most in one result; default: 16K",
         "SIZE"},
        {"allow-delete", 0, 0, G_OPTION_ARG_NONE, &flags->allows_delete,
         "Let the model delete the workspaces that it made, not only stop them", NULL},
        {"image", 0, 0, text, &flags->order->image,
         "For new workspaces, as are the flags below; see `up`", "REF"},
        {0},
    };
    if (!ws_settings_flags_parse(cli, options, WS_SETTINGS_OF_UP, flags->order, error))
        return FALSE;
    if (cli->arguments[0] != NULL)
        return ws_fail_usage(error, "unexpected argument \"%s\"", cli->arguments[0]);
    return (flags->workspace == NULL || check_pinned(flags, error)) &&
           ws_order_anchor(flags->order, error) &&
           ws_image_name_for_daemon(cli, &flags->order->image, error);
}

static gboolean
parse_page_size(const char *text, gsize *out_size, GError **error)
{
    guint64 size = DEFAULT_PAGE_SIZE;
    if (text != NULL && !ws_size_parse(text, &size, error))
        return ws_blame_flag("--max-output", error);
    if (size < MIN_PAGE_SIZE || size > MAX_PAGE_SIZE)
        return ws_fail_usage(error, "--max-output: it must be from 4K to 256K");
    *out_size = size;
    return TRUE;
}

/* Some clients start their servers in / or in the home folder, which nobody meant to give. Then
 * there is no fence, and so no source. */
static gboolean
build_fence(const Flags *flags, WsFence **out_fence, GError **error)
{
    if (flags->workspace != NULL)
        return TRUE;
    g_autofree char *state = ws_home_path(NULL);
    g_autofree char *own_state = g_build_filename(g_get_user_state_dir(), "workspaced", NULL);
    g_autofree char *logins = ws_logins_path(NULL);
    gboolean is_named = flags->folder != NULL;
    *out_fence =
        ws_fence_new(is_named ? flags->folder : ".", g_get_home_dir(),
                     (const char *[]){state, own_state, logins, NULL}, is_named ? error : NULL);
    return *out_fence != NULL || !is_named || ws_blame_flag("--folder", error);
}

gboolean
ws_command_mcp(WsCli *cli, GError **error)
{
    g_auto(Flags) flags = {.order = g_new0(WsOrder, 1)};
    g_autoptr(WsFence) fence = NULL;
    gsize page_size = 0;
    if (!parse(cli, &flags, error) || !parse_page_size(flags.max_output, &page_size, error) ||
        !build_fence(&flags, &fence, error) || ws_cli_server(cli, error) == NULL)
        return FALSE;

    /* From here on, whatever a library prints goes to stderr. */
    ws_autofd int out_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    if (out_fd < 0 || dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return ws_fail_errno(error, "cannot take over stdout");

    g_autofree char *id = g_uuid_string_random();
    g_autoptr(WsShelf) shelf = ws_shelf_new(page_size);
    WsMcpSession session = {.server = cli->server,
                            .pinned = flags.workspace,
                            .fence = fence,
                            .order = flags.order,
                            .allows_delete = flags.allows_delete,
                            .page_size = page_size,
                            .id = id,
                            .shelf = shelf};
    ws_mcp_serve(&session, STDIN_FILENO, out_fd);
    return TRUE;
}
