#include "common/protocol.h"

#include "common/error.h"

#define MAX_FAILURE_TEXT 2048

const GVariantType *
ws_message_type(WsMessageKind kind)
{
    static const char *const types[] = {
        [WS_MESSAGE_REFRESH] = "(xay)",
        [WS_MESSAGE_START] = "a{sv}",
        [WS_MESSAGE_REPLAY] = "t",
        [WS_MESSAGE_FREEZE] = "u",
        [WS_MESSAGE_SHUT_DOWN] = "()",
        [WS_MESSAGE_SESSION] = "a{sv}",
        [WS_MESSAGE_SIGNAL] = "u",
        [WS_MESSAGE_RESIZE] = "(qq)",
        [WS_MESSAGE_DONE] = "()",
        [WS_MESSAGE_FAILED] = "(say)",
        [WS_MESSAGE_EXITED] = "(yyb)",
        [WS_MESSAGE_CONNECT] = "(ayq)",
        [WS_MESSAGE_SYNC] = "()",
        [WS_MESSAGE_FURNISH] = "a{sv}",
        [WS_MESSAGE_RESET] = "()",
        [WS_MESSAGE_PAUSE] = "()",
        [WS_MESSAGE_PROCEED] = "s",
        [WS_MESSAGE_USAGE] = "()",
        [WS_MESSAGE_USED] = "t",
        [WS_MESSAGE_JOB_START] = "(a{sv}a{sv})",
        [WS_MESSAGE_JOB_LIST] = "()",
        [WS_MESSAGE_JOB_READ] = "(st)",
        [WS_MESSAGE_JOB_INPUT] = "(saybqq)",
        [WS_MESSAGE_JOB_SIGNAL] = "(su)",
        [WS_MESSAGE_JOB_FORGET] = "(s)",
        [WS_MESSAGE_READY] = "s",
        [WS_MESSAGE_JOB_HOLD] = "(st)",
    };
    return kind < G_N_ELEMENTS(types) ? (const GVariantType *)types[kind] : NULL;
}

/* Text travels as byte strings, because names and arguments need not be UTF-8. */
static void
put_text(GVariantDict *dict, const char *key, const char *text)
{
    if (text != NULL)
        g_variant_dict_insert(dict, key, "^ay", text);
}

static void
put_texts(GVariantDict *dict, const char *key, GStrv texts)
{
    if (texts != NULL)
        g_variant_dict_insert(dict, key, "^aay", texts);
}

static char *
get_text(GVariant *dict, const char *key)
{
    char *text = NULL;
    return g_variant_lookup(dict, key, "^ay", &text) ? text : g_strdup("");
}

static GStrv
get_texts(GVariant *dict, const char *key)
{
    GStrv texts = NULL;
    return g_variant_lookup(dict, key, "^aay", &texts) ? texts : g_new0(char *, 1);
}

GVariant *
ws_container_spec_encode(const WsContainerSpec *spec)
{
    GVariantDict dict;
    g_variant_dict_init(&dict, NULL);
    g_variant_dict_insert(&dict, "disk_size", "t", spec->disk_size);
    put_text(&dict, "hostname", spec->hostname);
    put_text(&dict, "container_user", spec->container_user);
    put_text(&dict, "remote_user", spec->remote_user);
    put_text(&dict, "authority", spec->authority);
    put_texts(&dict, "source_targets", spec->source_targets);
    g_variant_dict_insert(&dict, "is_new", "b", spec->is_new);
    g_variant_dict_insert(&dict, "has_tools", "b", spec->has_tools);
    g_variant_dict_insert(&dict, "is_emulated", "b", spec->is_emulated);
    g_variant_dict_insert(&dict, "has_probe", "b", spec->has_probe);
    put_texts(&dict, "volumes", spec->volumes);
    g_variant_dict_insert(&dict, "pids", "u", spec->pids);
    return g_variant_dict_end(&dict);
}

WsContainerSpec
ws_container_spec_decode(GVariant *value)
{
    WsContainerSpec spec = {
        .hostname = get_text(value, "hostname"),
        .container_user = get_text(value, "container_user"),
        .remote_user = get_text(value, "remote_user"),
        .authority = get_text(value, "authority"),
        .source_targets = get_texts(value, "source_targets"),
        .volumes = get_texts(value, "volumes"),
    };
    g_variant_lookup(value, "disk_size", "t", &spec.disk_size);
    g_variant_lookup(value, "is_new", "b", &spec.is_new);
    g_variant_lookup(value, "has_tools", "b", &spec.has_tools);
    g_variant_lookup(value, "is_emulated", "b", &spec.is_emulated);
    g_variant_lookup(value, "has_probe", "b", &spec.has_probe);
    g_variant_lookup(value, "pids", "u", &spec.pids);
    return spec;
}

void
ws_container_spec_clear(WsContainerSpec *spec)
{
    g_free(spec->hostname);
    g_free(spec->container_user);
    g_free(spec->remote_user);
    g_free(spec->authority);
    g_strfreev(spec->source_targets);
    g_strfreev(spec->volumes);
    *spec = (WsContainerSpec){0};
}

GVariant *
ws_furnishing_encode(const WsFurnishing *furnishing)
{
    GVariantBuilder mounts;
    g_variant_builder_init(&mounts, G_VARIANT_TYPE("a(uayayb)"));
    for (guint i = 0; i < furnishing->mounts->len; i++) {
        const WsGuestMount *each = &g_array_index(furnishing->mounts, WsGuestMount, i);
        g_variant_builder_add(&mounts, "(u^ay^ayb)", each->kind,
                              each->place != NULL ? each->place : "", each->target,
                              each->is_read_only);
    }
    GVariantDict dict;
    g_variant_dict_init(&dict, NULL);
    g_variant_dict_insert_value(&dict, "mounts", g_variant_builder_end(&mounts));
    put_texts(&dict, "hosts", furnishing->hosts);
    put_texts(&dict, "sysctls", furnishing->sysctls);
    put_text(&dict, "remote_user", furnishing->remote_user);
    g_variant_dict_insert(&dict, "has_docker", "b", furnishing->has_docker);
    g_variant_dict_insert(&dict, "is_new", "b", furnishing->is_new);
    return g_variant_dict_end(&dict);
}

WsFurnishing
ws_furnishing_decode(GVariant *value)
{
    WsFurnishing furnishing = {
        .mounts = g_array_new(FALSE, FALSE, sizeof(WsGuestMount)),
        .hosts = get_texts(value, "hosts"),
        .sysctls = get_texts(value, "sysctls"),
        .remote_user = get_text(value, "remote_user"),
    };
    g_variant_lookup(value, "has_docker", "b", &furnishing.has_docker);
    g_variant_lookup(value, "is_new", "b", &furnishing.is_new);
    g_autoptr(GVariantIter) mounts = NULL;
    if (!g_variant_lookup(value, "mounts", "a(uayayb)", &mounts))
        return furnishing;
    for (WsGuestMount each; g_variant_iter_next(mounts, "(u^ay^ayb)", &each.kind, &each.place,
                                                &each.target, &each.is_read_only);)
        g_array_append_val(furnishing.mounts, each);
    return furnishing;
}

void
ws_furnishing_clear(WsFurnishing *furnishing)
{
    for (guint i = 0; furnishing->mounts != NULL && i < furnishing->mounts->len; i++) {
        g_free(g_array_index(furnishing->mounts, WsGuestMount, i).place);
        g_free(g_array_index(furnishing->mounts, WsGuestMount, i).target);
    }
    g_clear_pointer(&furnishing->mounts, g_array_unref);
    g_strfreev(furnishing->hosts);
    g_strfreev(furnishing->sysctls);
    g_free(furnishing->remote_user);
    *furnishing = (WsFurnishing){0};
}

GVariant *
ws_session_spec_encode(const WsSessionSpec *spec)
{
    GVariantDict dict;
    g_variant_dict_init(&dict, NULL);
    g_variant_dict_insert(&dict, "kind", "u", spec->kind);
    put_texts(&dict, "argv", spec->argv);
    put_texts(&dict, "env", spec->env);
    put_text(&dict, "user", spec->user);
    put_text(&dict, "folder", spec->folder);
    if (spec->has_terminal)
        g_variant_dict_insert(&dict, "terminal", "(qq)", spec->columns, spec->rows);
    g_variant_dict_insert(&dict, "timeout_ms", "t", spec->timeout_ms);
    g_variant_dict_insert(&dict, "is_detached", "b", spec->is_detached);
    g_variant_dict_insert(&dict, "is_attended", "b", spec->is_attended);
    return g_variant_dict_end(&dict);
}

WsSessionSpec
ws_session_spec_decode(GVariant *value)
{
    guint32 kind = WS_SESSION_PROGRAM;
    g_variant_lookup(value, "kind", "u", &kind);
    WsSessionSpec spec = {
        .kind = kind,
        .argv = get_texts(value, "argv"),
        .env = get_texts(value, "env"),
        .user = get_text(value, "user"),
        .folder = get_text(value, "folder"),
    };
    spec.has_terminal = g_variant_lookup(value, "terminal", "(qq)", &spec.columns, &spec.rows);
    g_variant_lookup(value, "timeout_ms", "t", &spec.timeout_ms);
    g_variant_lookup(value, "is_detached", "b", &spec.is_detached);
    g_variant_lookup(value, "is_attended", "b", &spec.is_attended);
    return spec;
}

void
ws_session_spec_clear(WsSessionSpec *spec)
{
    g_strfreev(spec->argv);
    g_strfreev(spec->env);
    g_free(spec->user);
    g_free(spec->folder);
    g_free(spec->fork);
    g_free(spec->service);
    *spec = (WsSessionSpec){0};
}

GVariant *
ws_exit_encode(const WsExit *ending)
{
    return g_variant_new("(yyb)", ending->status, ending->signal, ending->timed_out);
}

WsExit
ws_exit_decode(GVariant *value)
{
    WsExit ending = {0};
    g_variant_get(value, "(yyb)", &ending.status, &ending.signal, &ending.timed_out);
    return ending;
}

GVariant *
ws_failure_encode(const GError *error)
{
    WsErrorCode code = error->domain == WS_ERROR ? (WsErrorCode)error->code : WS_ERROR_FAILED;
    return g_variant_new("(s^ay)", ws_error_code_name(code), error->message);
}

GError *
ws_failure_decode(GVariant *value)
{
    const char *code = NULL;
    const char *text = NULL;
    g_variant_get(value, "(&s^&ay)", &code, &text);
    return g_error_new(WS_ERROR, (int)ws_error_code_from_name(code), "%.*s", MAX_FAILURE_TEXT,
                       text);
}
