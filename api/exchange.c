#include "api/exchange.h"

#include "api/auth.h"
#include "api/connections.h"
#include "api/download.h"
#include "api/idempotency.h"
#include "api/origins.h"
#include "api/rates.h"
#include "api/routes.h"
#include "api/views.h"
#include "daemon/ops/host.h"
#include "daemon/ops/journal.h"
#include "daemon/util/io.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

/* Room for 1 MiB of stdin in which every byte is escaped. */
#define MAX_BODY_BYTES (8 * MIB)
/* A refused body up to this size is read and dropped, which keeps the connection usable. */
#define MAX_DROPPED_BYTES (16 * MIB)
#define WRONG_KEYS_PER_S 20
#define DRAIN_TIME (1 * G_TIME_SPAN_SECOND)

typedef struct {
    Call call;
    Deed *deed;
    GString *body;
    uint64_t dropped;
    bool is_upload;
    bool upgraded;
    GError *error;
} Exchange;

static gint exchanges;

static struct MHD_Response *json_response(const json_t *reply)
{
    return reply ? text_response("application/json",
                                 json_dumps(reply, JSON_COMPACT | JSON_REAL_PRECISION(10)))
                 : MHD_create_response_from_buffer(0, NULL, MHD_RESPMEM_PERSISTENT);
}

static const char *text_in(const json_t *object, const char *field)
{
    return json_string_value(json_object_get(object, field));
}

static void account_for(Exchange *exchange, const char *outcome)
{
    const Call *call = &exchange->call;
    if (!exchange->deed)
        return;
    deed_describe(exchange->deed, text_in(call->body, "snapshot_id"), NULL);
    deed_describe(exchange->deed, text_in(call->body, "sandbox_id"), text_in(call->reply, "id"));
    deed_end(g_steal_pointer(&exchange->deed), outcome);
}

static enum MHD_Result respond(Exchange *exchange)
{
    Call *call = &exchange->call;
    GError *error = exchange->error;
    if (error_is(error, ERROR_DAMAGED) && call->caller)
        damage_explain(call->service, call->caller, error);
    account_for(exchange, error ? error_name(error) : "ok");

    unsigned status = error ? error_status(error) : call->route->status;
    if (error) {
        json_decref(call->reply);
        call->reply = view_error(error);
    }
    if (error && status >= MHD_HTTP_INTERNAL_SERVER_ERROR)
        g_warning("%s: %s", call->route->action, error->message);
    exchange->upgraded = status == MHD_HTTP_SWITCHING_PROTOCOLS;

    if (!call->response)
        call->response = json_response(call->reply);
    MHD_add_response_header(call->response, MHD_HTTP_HEADER_CACHE_CONTROL, "no-store");
    MHD_add_response_header(call->response, MHD_HTTP_HEADER_X_CONTENT_TYPE_OPTIONS, "nosniff");
    origin_add_headers(call);
    if (status == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(call->response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (status == MHD_HTTP_TOO_MANY_REQUESTS)
        MHD_add_response_header(call->response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    return MHD_queue_response(call->connection, status, call->response);
}

static bool fits(uint64_t size, GError **error)
{
    return size <= MAX_BODY_BYTES || fail(error, ERROR_TOO_LARGE, "the body is larger than 8 MiB");
}

/* A valid key is never held back by the wrong ones that come from its address. */
static bool identify(Call *call, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if (auth_identify(call, &failure))
        return true;

    g_autofree char *client = g_strconcat("wrong keys from ", call->address, NULL);
    if (rate_take(client, WRONG_KEYS_PER_S, error))
        g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool within_limits(const Call *call, GError **error)
{
    return (!call->caller || connection_claim(call->connection, call->caller, error)) &&
           rate_take(call->caller ? call->caller->workspace_id : call->address,
                     service_config(call->service)->rate_limit, error);
}

static bool admit(Exchange *exchange, GError **error)
{
    Call *call = &exchange->call;
    bool welcome = identify(call, error) && within_limits(call, error);
    const Caller *caller = welcome ? call->caller : NULL;

    /* Whatever a read-only key may do only reads records, or signs in. */
    unsigned access = call->route->access;
    if (caller && (!(access & ACCESS_READ_ONLY) || access & ACCESS_KEY))
        exchange->deed = deed_begin(
            call->service,
            &(Actor){ caller->workspace_id, caller->key_id, caller->member_id, call->address },
            call->route->action, call->id);
    else
        exchange->deed = deed_begin(call->service, NULL, call->route->action, NULL);

    exchange->is_upload = caller && call->route->begin_upload;
    return welcome && (!caller || auth_permit(call, error));
}

/* Many clients hold a body back until their headers are acknowledged, which the kernel would put
 * off for 40 ms. */
static void acknowledge_now(const Call *call)
{
    const union MHD_ConnectionInfo *info =
        MHD_get_connection_info(call->connection, MHD_CONNECTION_INFO_CONNECTION_FD);
    setsockopt(info->connect_fd, IPPROTO_TCP, TCP_QUICKACK, &(int){ 1 }, sizeof(int));
}

static enum MHD_Result begin(Exchange *exchange, const char *method, const char *path)
{
    Call *call = &exchange->call;
    const char *declared = call_header(call, MHD_HTTP_HEADER_CONTENT_LENGTH);
    uint64_t size = declared ? g_ascii_strtoull(declared, NULL, 10) : 0;
    acknowledge_now(call);
    bool admitted =
        route_find(call, method, path, &exchange->error) && admit(exchange, &exchange->error);
    connection_await(call->connection, exchange->is_upload ? AWAITING_NOTHING : AWAITING_BODY);
    if (admitted && (exchange->is_upload ? call->route->begin_upload(call, &exchange->error)
                                         : fits(size, &exchange->error)))
        return MHD_YES;
    bool answers_early = (size > MAX_DROPPED_BYTES && !exchange->is_upload) ||
                         call_header(call, MHD_HTTP_HEADER_EXPECT);
    return answers_early ? respond(exchange) : MHD_YES;
}

static enum MHD_Result take(Exchange *exchange, const char *data, size_t size)
{
    const Sink *upload = &exchange->call.upload;
    if (exchange->error)
        exchange->dropped += size;
    else if (upload->context)
        upload->write(upload->context, data, size, &exchange->error);
    else if (fits(exchange->body->len + size, &exchange->error) &&
             connection_hold(exchange->call.connection, exchange->body->len + size,
                             &exchange->error))
        g_string_append_len(exchange->body, data, (gssize)size);
    /* No reply can be sent before the body ends, and an upload's failure is worth waiting for. */
    return exchange->dropped <= MAX_DROPPED_BYTES || exchange->is_upload ? MHD_YES : MHD_NO;
}

static enum MHD_Result finish(Exchange *exchange)
{
    Call *call = &exchange->call;
    connection_await(call->connection, AWAITING_NOTHING);
    if (!exchange->error &&
        body_parse(call, exchange->body->str, exchange->body->len, &exchange->error))
        idempotency_handle(call, &exchange->error);
    return respond(exchange);
}

enum MHD_Result exchange_serve(void *service, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *version, const char *data,
                               size_t *size, void **state)
{
    Exchange *exchange = *state;
    if (!exchange) {
        g_atomic_int_inc(&exchanges);
        *state = exchange = g_new(Exchange, 1);
        *exchange = (Exchange){ .call = { .service = service,
                                          .connection = connection,
                                          .address = connection_address(connection) },
                                .body = g_string_new(NULL) };
        return begin(exchange, method, path);
    }

    size_t received = *size;
    *size = 0;
    return received ? take(exchange, data, received) : finish(exchange);
}

void exchange_end(void *unused, struct MHD_Connection *connection, void **state,
                  enum MHD_RequestTerminationCode why)
{
    g_autofree Exchange *exchange = g_steal_pointer(state);
    if (!exchange)
        return;

    account_for(exchange, "disconnected");
    if (!exchange->upgraded)
        connection_await(connection, AWAITING_REQUEST);
    call_clear(&exchange->call);
    g_string_free(exchange->body, TRUE);
    g_clear_error(&exchange->error);
    g_atomic_int_add(&exchanges, -1);
}

void exchanges_drain(void)
{
    gint64 deadline = g_get_monotonic_time() + DRAIN_TIME;
    while (g_atomic_int_get(&exchanges) && g_get_monotonic_time() < deadline)
        g_usleep(G_TIME_SPAN_MILLISECOND);
}
