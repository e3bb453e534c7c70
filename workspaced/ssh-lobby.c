#include "workspaced/ssh-lobby.h"

typedef struct {
    gpointer connection;
    gint64 since_us;
} Entry;

/* Both queues have the oldest first. */
typedef struct {
    GQueue waiting;
    GQueue running;
} Peer;

struct WsLobby {
    WsLobbyRules rules;
    GHashTable *peers; /* by address */
};

typedef struct {
    guint running;
    guint waiting;
    Peer *busiest; /* these three are NULL if there is no peer */
    Peer *slowest;
    Peer *most_waiting;
} Census;

static void
peer_free(gpointer data)
{
    Peer *peer = data;
    g_queue_clear_full(&peer->waiting, g_free);
    g_queue_clear_full(&peer->running, g_free);
    g_free(peer);
}

WsLobby *
ws_lobby_new(const WsLobbyRules *rules)
{
    WsLobby *lobby = g_new(WsLobby, 1);
    *lobby = (WsLobby){*rules, g_hash_table_new_full(g_str_hash, g_str_equal, g_free, peer_free)};
    return lobby;
}

void
ws_lobby_free(WsLobby *lobby)
{
    g_hash_table_unref(lobby->peers);
    g_free(lobby);
}

void
ws_lobby_enter(WsLobby *lobby, const char *peer, gpointer connection, gint64 now_us)
{
    Peer *known = g_hash_table_lookup(lobby->peers, peer);
    if (known == NULL)
        g_hash_table_insert(lobby->peers, g_strdup(peer), known = g_new0(Peer, 1));
    g_queue_push_tail(&known->waiting, g_memdup2(&(Entry){connection, now_us}, sizeof(Entry)));
}

static void
remove_from(GQueue *queue, gpointer connection)
{
    for (GList *link = queue->head; link != NULL; link = link->next) {
        if (((Entry *)link->data)->connection == connection) {
            g_free(link->data);
            g_queue_delete_link(queue, link);
            return;
        }
    }
}

void
ws_lobby_leave(WsLobby *lobby, const char *peer, gpointer connection)
{
    Peer *known = g_hash_table_lookup(lobby->peers, peer);
    if (known != NULL) {
        remove_from(&known->running, connection);
        remove_from(&known->waiting, connection);
    }
}

static gint64
oldest(const GQueue *queue)
{
    return queue->head != NULL ? ((Entry *)queue->head->data)->since_us : G_MAXINT64;
}

static void
drop_oldest(const WsLobby *lobby, GQueue *queue)
{
    g_autofree Entry *entry = g_queue_pop_head(queue);
    lobby->rules.drop(entry->connection);
}

static Census
count(const WsLobby *lobby)
{
    Census census = {0};
    GHashTableIter each;
    g_hash_table_iter_init(&each, lobby->peers);
    for (Peer *peer; g_hash_table_iter_next(&each, NULL, (gpointer *)&peer);) {
        census.running += peer->running.length;
        census.waiting += peer->waiting.length;
        if (census.busiest == NULL)
            census.busiest = census.slowest = census.most_waiting = peer;
        if (peer->running.length > census.busiest->running.length)
            census.busiest = peer;
        if (oldest(&peer->running) < oldest(&census.slowest->running))
            census.slowest = peer;
        if (peer->waiting.length > census.most_waiting->waiting.length)
            census.most_waiting = peer;
    }
    return census;
}

/* Whether @peer can have one more running, if need be in the place of the oldest of @out_loser. */
static gboolean
find_room(const WsLobbyRules *rules, const Census *census, Peer *peer, gint64 now_us,
          Peer **out_loser)
{
    g_assert(census->busiest != NULL && census->slowest != NULL);
    gboolean has_its_share = peer->running.length >= rules->running_per_peer;
    *out_loser = NULL;
    if (!has_its_share && census->running < rules->running)
        return TRUE;
    if (peer->running.length == 0 && census->busiest->running.length > 1) {
        *out_loser = census->busiest;
        return TRUE;
    }
    *out_loser = has_its_share ? peer : census->slowest;
    return oldest(&(*out_loser)->running) <= now_us - rules->patience_us;
}

static gboolean
start_one(const WsLobby *lobby, gint64 now_us)
{
    Census census = count(lobby);
    Peer *winner = NULL;
    Peer *loser = NULL;
    GHashTableIter each;
    g_hash_table_iter_init(&each, lobby->peers);
    for (Peer *peer, *displaced; g_hash_table_iter_next(&each, NULL, (gpointer *)&peer);) {
        if (peer->waiting.length > 0 &&
            (winner == NULL || peer->running.length < winner->running.length) &&
            find_room(&lobby->rules, &census, peer, now_us, &displaced)) {
            winner = peer;
            loser = displaced;
        }
    }
    if (winner == NULL)
        return FALSE;
    if (loser != NULL)
        drop_oldest(lobby, &loser->running);
    Entry *entry = g_queue_pop_tail(&winner->waiting);
    entry->since_us = now_us;
    g_queue_push_tail(&winner->running, entry);
    lobby->rules.start(entry->connection);
    return TRUE;
}

static void
expire(const WsLobby *lobby, gint64 now_us)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, lobby->peers);
    for (Peer *peer; g_hash_table_iter_next(&each, NULL, (gpointer *)&peer);) {
        while (oldest(&peer->running) <= now_us - lobby->rules.timeout_us)
            drop_oldest(lobby, &peer->running);
        while (oldest(&peer->waiting) <= now_us - lobby->rules.timeout_us)
            drop_oldest(lobby, &peer->waiting);
        if (peer->running.length == 0 && peer->waiting.length == 0)
            g_hash_table_iter_remove(&each);
    }
}

gboolean
ws_lobby_tend(WsLobby *lobby, gint64 now_us)
{
    expire(lobby, now_us);
    while (start_one(lobby, now_us))
        continue;
    for (Census census;
         (census = count(lobby)).most_waiting != NULL && census.waiting > lobby->rules.waiting;)
        drop_oldest(lobby, &census.most_waiting->waiting);
    return g_hash_table_size(lobby->peers) > 0;
}
