/* The workspace has the VM's own network, and the services that share it have Docker's "host".
 * The others get fixed addresses on their bridges, so that the workspace's DNS can be told of them
 * before they exist. */
#include <arpa/inet.h>
#include <string.h>

#include "common/error.h"
#include "devcontainer/compose-model.h"
#include "devcontainer/environment.h"
#include "devcontainer/lists.h"
#include "devcontainer/names.h"

/* For a network that names no subnet: one of 10.231.N.0/24, which is in none of Docker's pools. */
#define POOL 0x0ae70000U
#define POOL_SUBNETS 256
#define POOL_MASK 0xffffff00U

#define MAX_HOSTS 1000

#define WORKSPACE "" /* as an owner */

typedef struct {
    guint32 base;
    guint32 mask;
    guint32 gateway;
    gboolean is_internal;
} Subnet;

typedef struct {
    WsModel *model;
    GHashTable *owners;   /* by service: the one whose network it has */
    GHashTable *subnets;  /* Subnets, by the network's key */
    GHashTable *taken;    /* addresses */
    GPtrArray *own_names; /* those of the workspace, and of all that share its network */
} Wiring;

static void
wiring_clear(Wiring *wiring)
{
    g_hash_table_unref(wiring->owners);
    g_hash_table_unref(wiring->subnets);
    g_hash_table_unref(wiring->taken);
    g_ptr_array_unref(wiring->own_names);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Wiring, wiring_clear)

/* 0 for what is no IPv4 address. */
static guint32
parse_address(const char *text)
{
    struct in_addr address = {0};
    return text != NULL && inet_pton(AF_INET, text, &address) == 1 ? ntohl(address.s_addr) : 0;
}

static char *
format_address(guint32 address)
{
    return g_strdup_printf("%u.%u.%u.%u", address >> 24, address >> 16 & 0xff, address >> 8 & 0xff,
                           address & 0xff);
}

static json_object *
service_of(const Wiring *wiring, const char *name)
{
    return ws_model_object(wiring->model->services, name);
}

static const char *
find_lender(const WsModel *model, const char *name)
{
    const char *mode = ws_model_text(ws_model_object(model->services, name), "network_mode");
    const char *container = ws_model_after(mode, "container:");
    json_object_iter other;
    json_object_object_foreachC(model->services, other)
    {
        if (g_strcmp0(ws_model_after(mode, "service:"), other.key) == 0 ||
            (container != NULL && ws_model_is(other.val, "container_name", container)))
            return other.key;
    }
    return NULL;
}

static const char *
follow_lenders(const WsModel *model, const char *name)
{
    const char *lender = NULL;
    for (guint i = 0; i < WS_MAX_SERVICES && (lender = find_lender(model, name)) != NULL; i++)
        name = lender;
    return name;
}

static void
find_owners(Wiring *wiring, GStrv names)
{
    const char *own = follow_lenders(wiring->model, wiring->model->plan->compose->service);
    for (; *names != NULL; names++) {
        const char *owner = follow_lenders(wiring->model, *names);
        gboolean is_shared = g_str_equal(owner, own) ||
                             ws_model_is(service_of(wiring, owner), "network_mode", "host");
        g_hash_table_insert(wiring->owners, *names, (gpointer)(is_shared ? WORKSPACE : owner));
    }
}

static gboolean
shares_workspace(const Wiring *wiring, const char *name)
{
    return g_strcmp0(g_hash_table_lookup(wiring->owners, name), WORKSPACE) == 0;
}

static gboolean
is_bridged(const Wiring *wiring, const char *name)
{
    const char *mode = ws_model_text(service_of(wiring, name), "network_mode");
    return g_strcmp0(g_hash_table_lookup(wiring->owners, name), name) == 0 &&
           (mode == NULL || (!g_str_equal(mode, "none") && strchr(mode, ':') == NULL));
}

static void
read_subnet(Wiring *wiring, const char *key, json_object *network)
{
    g_autoptr(GPtrArray) pools = ws_model_items(ws_model_object(network, "ipam"), "config");
    for (guint i = 0; i < pools->len; i++) {
        const char *text = ws_model_text(pools->pdata[i], "subnet");
        g_auto(GStrv) parts = g_strsplit(text != NULL ? text : "", "/", 2);
        guint64 bits = 0;
        if (parse_address(parts[0]) == 0 || parts[1] == NULL ||
            !g_ascii_string_to_unsigned(parts[1], 10, 8, 30, &bits, NULL))
            continue;
        Subnet subnet = {.mask = G_MAXUINT32 << (32 - bits)};
        subnet.base = parse_address(parts[0]) & subnet.mask;
        subnet.gateway = parse_address(ws_model_text(pools->pdata[i], "gateway"));
        g_hash_table_insert(wiring->subnets, g_strdup(key), g_memdup2(&subnet, sizeof subnet));
        return;
    }
}

static gboolean
overlaps(gpointer key, gpointer value, gpointer base)
{
    const Subnet *subnet = value;
    return ((subnet->base ^ GPOINTER_TO_UINT(base)) & subnet->mask & POOL_MASK) == 0;
}

/* It follows from the name, since Compose keeps a network as it is when `rebuild` adds others. */
static Subnet *
choose_subnet(Wiring *wiring, const char *key)
{
    for (guint i = 0; i < POOL_SUBNETS; i++) {
        guint32 base = POOL | ((g_str_hash(key) + i) % POOL_SUBNETS) << 8;
        if (g_hash_table_find(wiring->subnets, overlaps, GUINT_TO_POINTER(base)) == NULL) {
            Subnet *subnet = g_memdup2(&(Subnet){.base = base, .mask = POOL_MASK}, sizeof *subnet);
            g_hash_table_insert(wiring->subnets, g_strdup(key), subnet);
            return subnet;
        }
    }
    return NULL;
}

/* Whatever it was, even external, it becomes a bridge of the project's own. */
static const Subnet *
define_network(Wiring *wiring, const char *key)
{
    Subnet *subnet = g_hash_table_lookup(wiring->subnets, key);
    if (subnet == NULL && (subnet = choose_subnet(wiring, key)) == NULL)
        return NULL;
    json_object *networks = ws_model_ensure(wiring->model->root, "networks", json_type_object);
    json_object *network = ws_model_ensure(networks, key, json_type_object);
    subnet->is_internal = ws_model_flag(network, "internal", FALSE);
    subnet->gateway = subnet->gateway != 0 ? subnet->gateway : subnet->base + 1;
    g_hash_table_add(wiring->taken, GUINT_TO_POINTER(subnet->gateway));
    ws_model_remove(network, WS_KEYS("external", "driver", "driver_opts", "enable_ipv6", "ipam"));
    if (ws_model_is(network, "name", "bridge") || ws_model_is(network, "name", "host"))
        ws_model_remove(network, WS_KEYS("name"));

    g_autofree char *base = format_address(subnet->base);
    g_autofree char *range = g_strdup_printf("%s/%d", base, __builtin_popcount(subnet->mask));
    g_autofree char *gateway = format_address(subnet->gateway);
    json_object *pool = json_object_new_object();
    ws_json_set_string(pool, "subnet", range);
    ws_json_set_string(pool, "gateway", gateway);
    json_object *ipam = ws_model_ensure(network, "ipam", json_type_object);
    json_object_array_add(ws_model_ensure(ipam, "config", json_type_array), pool);
    return subnet;
}

/* From the top down, as Docker hands out the others from the bottom up. */
static gboolean
give_address(Wiring *wiring, const Subnet *subnet, json_object *link)
{
    ws_model_remove(link, WS_KEYS("ipv6_address"));
    guint32 wanted = parse_address(ws_model_text(link, "ipv4_address"));
    if ((wanted & subnet->mask) == subnet->base)
        return TRUE;
    for (guint32 address = (subnet->base | ~subnet->mask) - 1; address > subnet->base; address--) {
        if (g_hash_table_add(wiring->taken, GUINT_TO_POINTER(address))) {
            g_autofree char *text = format_address(address);
            ws_json_set_string(link, "ipv4_address", text);
            return TRUE;
        }
    }
    return FALSE;
}

static gboolean
attach(Wiring *wiring, const char *name, GError **error)
{
    json_object *service = service_of(wiring, name);
    json_object *links = ws_model_ensure(service, "networks", json_type_object);
    ws_model_remove(service, WS_KEYS("network_mode"));
    if (json_object_object_length(links) == 0)
        ws_model_ensure(links, "default", json_type_object);
    g_auto(GStrv) keys = ws_model_keys(links);
    for (GStrv key = keys; *key != NULL; key++) {
        const Subnet *subnet = define_network(wiring, *key);
        if (subnet == NULL ||
            !give_address(wiring, subnet, ws_model_ensure(links, *key, json_type_object)))
            return ws_fail(error, WS_ERROR_INVALID,
                           "service %s: the network \"%.200s\" has no address left for it; give "
                           "the network a larger subnet",
                           name, *key);
    }
    return TRUE;
}

static void
note_what_is_fixed(Wiring *wiring, GStrv names)
{
    json_object *networks = ws_model_object(wiring->model->root, "networks");
    g_auto(GStrv) keys = ws_model_keys(networks);
    for (GStrv key = keys; *key != NULL; key++)
        read_subnet(wiring, *key, ws_model_object(networks, *key));

    for (; *names != NULL; names++) {
        json_object *links = ws_model_object(service_of(wiring, *names), "networks");
        g_auto(GStrv) joined = ws_model_keys(links);
        for (GStrv key = joined; *key != NULL; key++) {
            const char *text = ws_model_text(ws_model_object(links, *key), "ipv4_address");
            g_hash_table_add(wiring->taken, GUINT_TO_POINTER(parse_address(text)));
            if (text != NULL && shares_workspace(wiring, *names))
                ws_model_warn(wiring->model, *names,
                              "it has the workspace's network, so it does "
                              "not get the address %s; reach it by its name",
                              text);
        }
    }
}

/* NULL if it has no network. */
static const char *
address_of(const Wiring *wiring, const char *name)
{
    const char *owner = g_hash_table_lookup(wiring->owners, name);
    if (owner == NULL || !is_bridged(wiring, owner))
        return shares_workspace(wiring, name) ? WS_HOST_GATEWAY : NULL;
    json_object *links = ws_model_object(service_of(wiring, owner), "networks");
    g_auto(GStrv) keys = ws_model_keys(links);
    return ws_model_text(ws_model_object(links, keys[0]), "ipv4_address");
}

/* Gives whether @name is sound and new. */
static gboolean
add_host(WsModel *model, const char *name, const char *address)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    if (!ws_is_service_name(lower) || g_environ_getenv(model->hosts, lower) != NULL ||
        g_strv_length(model->hosts) == MAX_HOSTS)
        return FALSE;
    ws_list_take(&model->hosts, g_strconcat(lower, "=", address, NULL));
    return TRUE;
}

static void
add_name(Wiring *wiring, const char *name, const char *service)
{
    const char *address = address_of(wiring, service);
    if (name == NULL || address == NULL || g_str_equal(name, "localhost"))
        return;
    if (add_host(wiring->model, name, address) && shares_workspace(wiring, service))
        g_ptr_array_add(wiring->own_names, g_strdup(name));
}

static void
add_other_names(Wiring *wiring, const char *name)
{
    json_object *service = service_of(wiring, name);
    add_name(wiring, ws_model_text(service, "container_name"), name);
    add_name(wiring, ws_model_text(service, "hostname"), name);
    json_object *networks = ws_model_object(service, "networks");
    g_auto(GStrv) keys = ws_model_keys(networks);
    for (GStrv key = keys; *key != NULL; key++) {
        g_auto(GStrv) aliases = ws_model_words(ws_model_object(networks, *key), "aliases");
        for (GStrv alias = aliases; *alias != NULL; alias++)
            add_name(wiring, *alias, name);
    }

    /* Docker can link only one container on a bridge to another. */
    g_auto(GStrv) links = ws_model_words(service, "links");
    ws_model_remove(service, WS_KEYS("links", "external_links"));
    for (GStrv link = links; *link != NULL; link++) {
        g_auto(GStrv) parts = g_strsplit(*link, ":", 2);
        if (parts[0] == NULL)
            continue;
        add_name(wiring, parts[1], parts[0]);
        if (is_bridged(wiring, name) && is_bridged(wiring, parts[0]))
            json_object_array_add(ws_model_ensure(service, "links", json_type_array),
                                  json_object_new_string(*link));
    }
}

/* A network that is internal has no route but to its own gateway. */
static char *
find_way_to_workspace(const Wiring *wiring, json_object *service)
{
    g_auto(GStrv) keys = ws_model_keys(ws_model_object(service, "networks"));
    guint32 gateway = 0;
    for (GStrv key = keys; *key != NULL; key++) {
        const Subnet *subnet = g_hash_table_lookup(wiring->subnets, *key);
        if (!subnet->is_internal)
            return g_strdup(WS_HOST_GATEWAY);
        gateway = subnet->gateway;
    }
    return format_address(gateway);
}

static void
tell_of_workspace(const Wiring *wiring, json_object *service)
{
    g_autofree char *address = find_way_to_workspace(wiring, service);
    json_object *hosts = ws_model_ensure(service, "extra_hosts", json_type_array);
    for (guint i = 0; i < wiring->own_names->len; i++) {
        g_autofree char *entry = g_strconcat(wiring->own_names->pdata[i], "=", address, NULL);
        json_object_array_add(hosts, json_object_new_string(entry));
    }
}

static void
move_to_workspace(const Wiring *wiring, const char *name)
{
    WsModel *model = wiring->model;
    json_object *service = service_of(wiring, name);
    g_auto(GStrv) sysctls = ws_model_pairs(service, "sysctls");
    for (GStrv sysctl = sysctls; *sysctl != NULL; sysctl++) {
        if (!g_str_has_prefix(*sysctl, "net.") && !ws_model_is_own(model, name))
            continue;
        if (ws_is_sysctl(*sysctl))
            ws_env_overlay(&model->sysctls, WS_KEYS(*sysctl));
        else
            ws_model_warn(model, name, "\"%s\" is no sysctl, and was skipped", *sysctl);
        (*sysctl)[strcspn(*sysctl, "=")] = '\0';
        ws_model_remove(ws_model_object(service, "sysctls"), WS_KEYS(*sysctl));
    }
    ws_model_remove(service, WS_KEYS("networks", "ports", "mac_address"));
    ws_json_set_string(service, "network_mode", "host");
}

static void
add_extra_hosts(const Wiring *wiring, const char *name)
{
    g_auto(GStrv) hosts = ws_model_words(service_of(wiring, name), "extra_hosts");
    for (GStrv host = hosts; *host != NULL; host++) {
        g_auto(GStrv) parts = g_strsplit(*host, "=", 2);
        const char *address = parts[0] != NULL ? parts[1] : NULL;
        address = g_strcmp0(address, "host-gateway") == 0 ? WS_HOST_GATEWAY : address;
        if (parse_address(address) != 0)
            add_host(wiring->model, parts[0], address);
        else
            ws_model_warn(wiring->model, name,
                          "\"%s\" in extra_hosts was skipped: the workspace "
                          "has only IPv4",
                          *host);
    }
}

/* Of two meanings of a name the first wins, so these go in the order of Docker's resolver. */
static void
name_all(Wiring *wiring, GStrv names)
{
    for (GStrv name = names; *name != NULL; name++) {
        if (shares_workspace(wiring, *name))
            add_extra_hosts(wiring, *name);
    }
    for (GStrv name = names; *name != NULL; name++)
        add_name(wiring, *name, *name);
    for (GStrv name = names; *name != NULL; name++)
        add_other_names(wiring, *name);

    const GPtrArray *services = wiring->model->plan->compose->services;
    for (guint i = 0; i < services->len; i++) {
        WsService *service = services->pdata[i];
        service->address =
            g_strdup(shares_workspace(wiring, service->name) ? WS_SERVICE_LOOPBACK
                                                             : address_of(wiring, service->name));
    }
}

gboolean
ws_model_wire_network(WsModel *model, GError **error)
{
    g_auto(GStrv) names = ws_model_keys(model->services);
    g_auto(Wiring) wiring = {model, g_hash_table_new(g_str_hash, g_str_equal),
                             g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                             g_hash_table_new(NULL, NULL), g_ptr_array_new_with_free_func(g_free)};
    if (ws_model_is(model->own, "network_mode", "none"))
        ws_model_warn(model, model->plan->compose->service,
                      "\"network_mode: none\" was skipped; `workspace egress` has the rules for "
                      "what a workspace may reach");
    find_owners(&wiring, names);
    note_what_is_fixed(&wiring, names);
    for (GStrv name = names; *name != NULL; name++) {
        if (is_bridged(&wiring, *name) && !attach(&wiring, *name, error))
            return FALSE;
    }
    name_all(&wiring, names);
    for (GStrv name = names; *name != NULL; name++) {
        if (shares_workspace(&wiring, *name))
            move_to_workspace(&wiring, *name);
        else if (is_bridged(&wiring, *name))
            tell_of_workspace(&wiring, service_of(&wiring, *name));
    }
    return TRUE;
}
