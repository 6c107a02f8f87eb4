#include "api/tickets.h"

#include "api/handlers.h"
#include "daemon/util/random.h"

#define LIFETIME (30 * G_TIME_SPAN_SECOND)
#define NAME_LENGTH 40
#define MAX_FOR_MEMBER 64

typedef struct {
    Caller *caller;
    char *sandbox_id;
    GStrv environment;
    gint64 expiry;
} Ticket;

static GHashTable *tickets;
G_LOCK_DEFINE_STATIC(tickets);

static void ticket_free(Ticket *ticket)
{
    g_clear_pointer(&ticket->caller, caller_free);
    g_free(ticket->sandbox_id);
    g_strfreev(ticket->environment);
    g_free(ticket);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ticket, ticket_free)

/* With the lock held. Drops the expired tickets, and counts those left to a member. */
static guint prune(const char *member_id)
{
    if (!tickets)
        tickets =
            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)ticket_free);

    guint count = 0;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, tickets);
    for (Ticket *ticket; g_hash_table_iter_next(&iter, NULL, (gpointer *)&ticket);)
        if (ticket->expiry < g_get_monotonic_time())
            g_hash_table_iter_remove(&iter);
        else
            count += g_strcmp0(ticket->caller->member_id, member_id) == 0;
    return count;
}

bool handle_ticket_create(Call *call, GError **error)
{
    g_autoptr(Ticket) ticket = g_new0(Ticket, 1);
    g_autoptr(Sandbox) sandbox =
        db_sandbox_get(service_db(call->service), call->caller, call->id, error);
    if (!sandbox || !body_texts(call, "env", &ticket->environment, error) ||
        !check_environment(ticket->environment, "env", error))
        return false;

    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&G_LOCK_NAME(tickets));
    if (prune(call->caller->member_id) >= MAX_FOR_MEMBER)
        return fail(error, ERROR_CONCURRENCY_LIMIT, "you already hold %d unused tickets",
                    MAX_FOR_MEMBER);

    char *name = random_name("ticket_", NAME_LENGTH);
    ticket->caller = g_steal_pointer(&call->caller);
    ticket->sandbox_id = g_strdup(call->id);
    ticket->expiry = g_get_monotonic_time() + LIFETIME;
    g_hash_table_insert(tickets, name, g_steal_pointer(&ticket));
    call->reply = json_pack("{s:s}", "ticket", name);
    return true;
}

bool ticket_redeem(Call *call, const char *name, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&G_LOCK_NAME(tickets));
    prune(NULL);
    Ticket *ticket = g_hash_table_lookup(tickets, name);
    if (!ticket || !g_str_equal(ticket->sandbox_id, call->id))
        return fail(error, ERROR_UNAUTHORIZED,
                    "the ticket is spent, expired or for another sandbox");

    call->caller = g_steal_pointer(&ticket->caller);
    call->environment = g_steal_pointer(&ticket->environment);
    return g_hash_table_remove(tickets, name);
}
