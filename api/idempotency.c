#include "api/idempotency.h"

#include "api/handlers.h"
#include "api/routes.h"

#define HEADER "Idempotency-Key"
#define MAX_KEY_BYTES 255

static struct {
    GMutex lock;
    GCond changed;
    GHashTable *keys;
} under_way;

typedef char Turn;

static Turn *turn_take(const Caller *caller)
{
    char *key = g_strconcat(caller->member_id, caller->request_key, NULL);
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&under_way.lock);
    if (!under_way.keys)
        under_way.keys = g_hash_table_new(g_str_hash, g_str_equal);
    while (g_hash_table_contains(under_way.keys, key))
        g_cond_wait(&under_way.changed, &under_way.lock);
    g_hash_table_add(under_way.keys, key);
    return key;
}

static void turn_end(Turn *key)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&under_way.lock);
    g_hash_table_remove(under_way.keys, key);
    g_cond_broadcast(&under_way.changed);
    g_free(key);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Turn, turn_end)

static enum MHD_Result add_argument(void *request, enum MHD_ValueKind kind, const char *name,
                                    const char *value)
{
    g_string_append_printf(request, "%c%s=%s", '\0', name, value ? value : "");
    return MHD_YES;
}

static char *fingerprint(const Call *call)
{
    g_autofree char *body = json_dumps(call->body, JSON_COMPACT | JSON_SORT_KEYS);
    g_autoptr(GString) request = g_string_new(NULL);
    g_string_printf(request, "%s %s %s %s", call->route->method, call->route->path,
                    call->id ? call->id : "", body);
    MHD_get_connection_values(call->connection, MHD_GET_ARGUMENT_KIND, add_argument, request);
    return g_compute_checksum_for_string(G_CHECKSUM_SHA256, request->str, (gssize)request->len);
}

static bool answer_again(Call *call, const PastRequest *past, GError **error)
{
    if (!g_str_equal(past->fingerprint, call->caller->request_fingerprint))
        return fail(error, ERROR_INVALID_REQUEST, HEADER " was already used for another request");
    if (past->reply)
        return (call->reply = json_loads(past->reply, JSON_ALLOW_NUL, NULL)) ||
               fail(error, ERROR_INTERNAL, "the stored reply is damaged");

    call->subject = past->subject;
    return call->route->replay(call, error);
}

static bool answer_first(Call *call, GError **error)
{
    Db *db = service_db(call->service);
    g_autoptr(GError) failure = NULL;
    bool done = call->route->handle(call, error);
    if (done && call->reply && !call->reply_is_secret) {
        g_autofree char *reply = json_dumps(call->reply, JSON_COMPACT);
        db_request_set_reply(db, call->caller, reply, &failure);
    } else if (!done && !call->took_effect) {
        db_request_forget(db, call->caller, &failure);
    }
    error_log(&failure, "recording a reply");
    return done;
}

bool idempotency_handle(Call *call, GError **error)
{
    const char *key = call_header(call, HEADER);
    if (!key || !call->route->replay)
        return call->route->handle(call, error);
    if (!*key || strlen(key) > MAX_KEY_BYTES || !g_str_is_ascii(key))
        return fail(error, ERROR_INVALID_REQUEST, HEADER " must be 1 to %d ASCII characters",
                    MAX_KEY_BYTES);

    call->caller->request_key = g_strdup(key);
    call->caller->request_fingerprint = fingerprint(call);
    g_autoptr(Turn) turn = turn_take(call->caller);

    GError *failure = NULL;
    g_autoptr(PastRequest) past = db_request_get(service_db(call->service), call->caller, &failure);
    return past ? answer_again(call, past, error)
                : error_forgive(failure, ERROR_NOT_FOUND, error) && answer_first(call, error);
}

bool replay_nothing(Call *call, GError **error)
{
    return true;
}

bool replay_lost(Call *call, GError **error)
{
    return fail(error, ERROR_INVALID_STATE,
                "a call with this " HEADER " was begun before and its result is lost; it was not "
                "run again");
}
