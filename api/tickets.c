#include "api/tickets.h"

#include "api/auth.h"
#include "api/handlers.h"
#include "daemon/util/random.h"

#define LIFETIME_S 30
/* Time enough to start a browser, or to copy the link into one. */
#define LINK_LIFETIME_S 120
#define MAX_FOR_MEMBER 64

typedef struct {
    Caller *caller;
    char *subject; /* the id in the path; NULL for a sign-in */
    GStrv environment;
    gint64 expiry;
} Ticket;

static GHashTable *tickets;
G_LOCK_DEFINE_STATIC(tickets);

static void ticket_free(Ticket *ticket)
{
    g_clear_pointer(&ticket->caller, caller_free);
    g_free(ticket->subject);
    g_strfreev(ticket->environment);
    g_free(ticket);
}

/* Scopes count apart, so that a read-only key cannot use up what its member's commands need. */
static bool shares_limit(const Caller *holder, const Caller *caller)
{
    return caller && g_str_equal(holder->member_id, caller->member_id) &&
           auth_is_read_only(holder) == auth_is_read_only(caller);
}

/* With the lock held. Drops the expired tickets, and counts the rest that `caller` holds. */
static guint prune(const Caller *caller)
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
            count += shares_limit(ticket->caller, caller);
    return count;
}

/* Takes over the call's caller and environment, and replies with the ticket. */
static bool issue(Call *call, int lifetime_s, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&G_LOCK_NAME(tickets));
    if (prune(call->caller) >= MAX_FOR_MEMBER)
        return fail(error, ERROR_CONCURRENCY_LIMIT, "you already hold %d unused tickets",
                    MAX_FOR_MEMBER);

    char *name = random_name("ticket_", SECRET_LENGTH);
    Ticket ticket = { g_steal_pointer(&call->caller), g_strdup(call->id),
                      g_steal_pointer(&call->environment),
                      g_get_monotonic_time() + lifetime_s * G_TIME_SPAN_SECOND };
    g_hash_table_insert(tickets, name, g_memdup2(&ticket, sizeof ticket));
    call->reply = json_pack("{s:s}", "ticket", name);
    return true;
}

bool handle_ticket_create(Call *call, GError **error)
{
    g_autoptr(Sandbox) sandbox =
        db_sandbox_get(service_db(call->service), call->caller, call->id, error);
    return sandbox && body_texts(call, "env", &call->environment, error) &&
           environment_check(call->environment, "env", error) && issue(call, LIFETIME_S, error);
}

bool handle_snapshot_ticket(Call *call, GError **error)
{
    g_autoptr(Snapshot) snapshot =
        db_snapshot_get(service_db(call->service), call->caller, call->id, error);
    return snapshot && issue(call, LIFETIME_S, error);
}

bool handle_console_ticket(Call *call, GError **error)
{
    if (!issue(call, LINK_LIFETIME_S, error))
        return false;

    const char *name = json_string_value(json_object_get(call->reply, "ticket"));
    json_object_set_new(call->reply, "path", json_sprintf("/console/#ticket=%s", name));
    json_object_set_new(call->reply, "expires_in_seconds", json_integer(LINK_LIFETIME_S));
    return true;
}

bool ticket_redeem(Call *call, const char *name, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&G_LOCK_NAME(tickets));
    prune(NULL);
    Ticket *ticket = g_hash_table_lookup(tickets, name);
    if (!ticket || g_strcmp0(ticket->subject, call->id) != 0)
        return fail(error, ERROR_UNAUTHORIZED, "the ticket is spent, expired or for another use");

    call->caller = g_steal_pointer(&ticket->caller);
    call->environment = g_steal_pointer(&ticket->environment);
    return g_hash_table_remove(tickets, name);
}
