#include "api/connections.h"

#include "daemon/util/io.h"

#include <netdb.h>
#include <netinet/in.h>

/* Strangers have shown no key yet. One too many displaces the one that has waited longest. */
#define MAX_STRANGERS 512
#define STRANGER_TIME (10 * G_TIME_SPAN_SECOND)
#define BODY_TIME (60 * G_TIME_SPAN_SECOND)
#define REMEMBERED_REVOCATIONS 64
#define MAX_FOR_WORKSPACE 1024
#define MAX_HELD_FOR_WORKSPACE (256 * MIB)

typedef struct {
    guint connections;
    uint64_t held_bytes;
} Share;

typedef struct {
    const struct MHD_Connection *handle;
    int socket;
    char address[INET6_ADDRSTRLEN];

    gint64 deadline;   /* on the monotonic clock */
    gint64 key_expiry; /* on the real one */
    char *key_id;
    char *sign_in_id;
    Share *share; /* NULL for a stranger */
    uint64_t held_bytes;
    bool is_cut;
} Client;

static struct {
    GMutex lock;
    GHashTable *clients;
    GHashTable *shares; /* workspace id -> Share */
    GQueue revoked;     /* the last few key ids, for calls that had just been identified */
} all;

static Client *client_of(struct MHD_Connection *connection)
{
    return MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
}

#define FOR_EACH_CLIENT(client) \
    GHashTableIter iter; \
    g_hash_table_iter_init(&iter, all.clients); \
    for (Client * (client); g_hash_table_iter_next(&iter, (gpointer *)&(client), NULL);)

static void cut(Client *client)
{
    shutdown(client->socket, SHUT_RDWR);
    client->is_cut = true;
}

static gpointer cut_the_overdue(gpointer unused)
{
    for (;;) {
        g_usleep(G_TIME_SPAN_SECOND);
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all.lock);
        FOR_EACH_CLIENT (client)
            if (client->deadline < g_get_monotonic_time() || client->key_expiry < g_get_real_time())
                cut(client);
    }
    return NULL;
}

static void make_room_for_stranger(void)
{
    guint count = 0;
    Client *oldest = NULL;
    FOR_EACH_CLIENT (client)
        if (!client->share && !client->is_cut) {
            count++;
            oldest = !oldest || client->deadline < oldest->deadline ? client : oldest;
        }
    if (count >= MAX_STRANGERS)
        cut(oldest);
}

static Client *client_new(struct MHD_Connection *connection)
{
    /* libmicrohttpd closes it only after telling us. */
    int socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    Client *client = g_new(Client, 1);
    *client = (Client){ .handle = connection,
                        .socket = socket,
                        .deadline = g_get_monotonic_time() + STRANGER_TIME,
                        .key_expiry = G_MAXINT64 };
    getnameinfo(
        MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CLIENT_ADDRESS)->client_addr,
        sizeof(struct sockaddr_in6), client->address, sizeof client->address, NULL, 0,
        NI_NUMERICHOST);
    return client;
}

static void hold(Client *client, uint64_t bytes)
{
    if (client->share)
        client->share->held_bytes += bytes - client->held_bytes;
    client->held_bytes = client->share ? bytes : 0;
}

static void release_claim(Client *client)
{
    hold(client, 0);
    if (client->share)
        client->share->connections--;
    client->share = NULL;
    g_clear_pointer(&client->key_id, g_free);
    g_clear_pointer(&client->sign_in_id, g_free);
}

void connections_notify(void *unused, struct MHD_Connection *connection, void **context,
                        enum MHD_ConnectionNotificationCode code)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all.lock);
    if (!all.clients) {
        all.clients = g_hash_table_new_full(NULL, NULL, g_free, NULL);
        all.shares = g_hash_table_new(g_str_hash, g_str_equal);
        g_thread_unref(g_thread_new("deadlines", cut_the_overdue, NULL));
    }

    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        make_room_for_stranger();
        g_hash_table_add(all.clients, *context = client_new(connection));
    } else {
        release_claim(*context);
        g_hash_table_remove(all.clients, *context);
    }
}

const char *connection_address(struct MHD_Connection *connection)
{
    return client_of(connection)->address;
}

static gint64 expiry_of(const Caller *caller)
{
    g_autoptr(GDateTime) time =
        caller->expires_at ? g_date_time_new_from_iso8601(caller->expires_at, NULL) : NULL;
    return time ? g_date_time_to_unix(time) * G_USEC_PER_SEC : G_MAXINT64;
}

bool connection_claim(struct MHD_Connection *connection, const Caller *caller, GError **error)
{
    Client *client = client_of(connection);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all.lock);
    release_claim(client);

    if (g_queue_find_custom(&all.revoked, caller->key_id, (GCompareFunc)g_strcmp0) ||
        g_queue_find_custom(&all.revoked, caller->sign_in_id, (GCompareFunc)g_strcmp0))
        return fail(error, ERROR_UNAUTHORIZED, "the API key is not valid");

    Share *share = g_hash_table_lookup(all.shares, caller->workspace_id);
    if (!share)
        g_hash_table_insert(all.shares, g_strdup(caller->workspace_id), share = g_new0(Share, 1));
    if (share->connections >= MAX_FOR_WORKSPACE)
        return fail(error, ERROR_RATE_LIMITED, "this workspace has %d connections open",
                    MAX_FOR_WORKSPACE);

    share->connections++;
    client->share = share;
    client->key_id = g_strdup(caller->key_id);
    client->sign_in_id = g_strdup(caller->sign_in_id);
    client->key_expiry = expiry_of(caller);
    return true;
}

bool connection_hold(struct MHD_Connection *connection, uint64_t bytes, GError **error)
{
    Client *client = client_of(connection);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all.lock);
    if (!client->share)
        return fail(error, ERROR_BAD_REQUEST, "this call takes no body");
    if (client->share->held_bytes - client->held_bytes + bytes > MAX_HELD_FOR_WORKSPACE)
        return fail(error, ERROR_RATE_LIMITED,
                    "this workspace's calls under way have 256 MiB of bodies");
    hold(client, bytes);
    return true;
}

void connection_await(struct MHD_Connection *connection, Awaiting what)
{
    Client *client = client_of(connection);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all.lock);
    GTimeSpan time = !client->share          ? STRANGER_TIME
                     : what == AWAITING_BODY ? BODY_TIME
                                             : IDLE_TIMEOUT_S * G_TIME_SPAN_SECOND;
    client->deadline =
        client->share && what == AWAITING_NOTHING ? G_MAXINT64 : g_get_monotonic_time() + time;
    if (what == AWAITING_REQUEST)
        hold(client, 0);
}

void connections_cut(const char *id, const struct MHD_Connection *spared)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&all.lock);
    g_queue_push_head(&all.revoked, g_strdup(id));
    if (all.revoked.length > REMEMBERED_REVOCATIONS)
        g_free(g_queue_pop_tail(&all.revoked));

    FOR_EACH_CLIENT (client)
        if (client->handle != spared &&
            (g_strcmp0(client->key_id, id) == 0 || g_strcmp0(client->sign_in_id, id) == 0))
            cut(client);
}
