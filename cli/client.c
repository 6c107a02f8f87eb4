#include "cli/client.h"

#include "cli/progress.h"
#include "cli/signals.h"
#include "cli/table.h"
#include "daemon/util/io.h"
#include "daemon/util/random.h"

#include <unistd.h>

#define CA_VARIABLE "SSL_CERT_FILE"
#define CONNECT_TIMEOUT_S 10L
#define STATUS_TIMEOUT_S 2L
#define MAX_BACK_OFF_S 60
#define FILE_BUFFER_BYTES (long)(512 * KIB)

/* A guest decides how long a directory's listing is. */
#define MAX_REPLY_BYTES (64 * MIB)

static const gulong retry_delays_ms[] = { 100, 400, 1600 };

struct Client {
    const char *state_dir;
    Endpoint *endpoint;
    CURL *curl;
};

typedef struct {
    Client *client;
    const Request *request;
    CURL *curl;
    GString *reply;
    off_t moved;   /* bytes, from or to the caller's file or receiver */
    GError *error; /* what made a callback give up */
} Exchange;

Client *client_new(const char *state_dir)
{
    return g_memdup2(&(Client){ .state_dir = state_dir }, sizeof(Client));
}

void client_free(Client *client)
{
    curl_easy_cleanup(client->curl);
    g_clear_pointer(&client->endpoint, endpoint_free);
    g_free(client);
}

const Endpoint *client_endpoint(Client *client, GError **error)
{
    if (!client->endpoint && (client->endpoint = endpoint_find(client->state_dir, error)))
        client->curl = curl_easy_init();
    return client->endpoint;
}

void query_add(GString *path, const char *name, const char *value)
{
    if (!value)
        return;
    g_string_append_printf(path, "%c%s=", strchr(path->str, '?') ? '&' : '?', name);
    g_string_append_uri_escaped(path, value, NULL, FALSE);
}

bool client_fail_refused(const Client *client, long status, const GString *body, GError **error)
{
    const Endpoint *endpoint = client->endpoint;
    json_auto_t *reply = json_loadb(body->str, body->len, 0, NULL);
    const char *message = record_text(json_object_get(reply, "error"), "message");
    if (!*message)
        return fail(error, ERROR_INTERNAL, "%s answered with status %ld, but not as cairnd does",
                    endpoint->url, status);
    if (status == 401)
        return fail(error, ERROR_UNAUTHORIZED, "the daemon at %s refused the API key from %s: %s",
                    endpoint->url, endpoint->key_source, message);
    return fail(error, status == 404 ? ERROR_NOT_FOUND : ERROR_INTERNAL, "%s", message);
}

bool client_fail_dropped(const Client *client, const char *consequence, GError **error)
{
    return fail(error, ERROR_DROPPED, "the connection to the daemon at %s was dropped%s",
                client->endpoint->url, consequence);
}

static const char *explain(CURLcode result)
{
    switch (result) {
    case CURLE_COULDNT_CONNECT:
        return "is cairnd running?";
    case CURLE_PEER_FAILED_VERIFICATION:
        return "its certificate is out of date, for another name, or from an authority that is not "
               "trusted; name a private one's in " CA_VARIABLE;
    case CURLE_SSL_CACERT_BADFILE:
        return "cannot read the certificates to trust; check " CA_VARIABLE;
    default:
        return curl_easy_strerror(result);
    }
}

static bool fail_unreachable(const Client *client, CURLcode result, GError **error)
{
    return fail(error, ERROR_INTERNAL, "cannot reach the daemon at %s: %s", client->endpoint->url,
                explain(result));
}

static void aim(CURL *curl, const Endpoint *endpoint, const char *path)
{
    g_autofree char *url = g_strconcat(endpoint->url, path, NULL);
    curl_easy_reset(curl);
    curl_easy_setopt(curl, CURLOPT_URL, url);
    curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_S);
    curl_easy_setopt(curl, CURLOPT_TCP_KEEPALIVE, 1L);
    if (g_getenv(CA_VARIABLE))
        curl_easy_setopt(curl, CURLOPT_CAINFO, g_getenv(CA_VARIABLE));
    if (endpoint->is_loopback)
        curl_easy_setopt(curl, CURLOPT_PROXY, "");
}

CURL *client_connect(Client *client, GError **error)
{
    if (!client_endpoint(client, error))
        return NULL;

    CURL *curl = curl_easy_init();
    aim(curl, client->endpoint, "");
    curl_easy_setopt(curl, CURLOPT_CONNECT_ONLY, 1L);
    curl_easy_setopt(curl, CURLOPT_HTTPPROXYTUNNEL, 1L);
    CURLcode result = curl_easy_perform(curl);
    if (result != CURLE_OK) {
        fail_unreachable(client, result, error);
        g_clear_pointer(&curl, curl_easy_cleanup);
    }
    return curl;
}

static long status_of(const Exchange *exchange)
{
    long status = 0;
    curl_easy_getinfo(exchange->curl, CURLINFO_RESPONSE_CODE, &status);
    return status;
}

static bool is_download(const Request *request)
{
    return request->receive || (request->file && !request->method);
}

static size_t take_reply(char *data, size_t one, size_t size, void *context)
{
    Exchange *exchange = context;
    const Request *request = exchange->request;
    if (is_download(request) && status_of(exchange) == 200) {
        exchange->moved += (off_t)size;
        if (request->receive)
            request->receive(request->context, data, size, &exchange->error);
        else if (!io_write(*request->file, data, size))
            fail_errno(&exchange->error, "cannot write the file");
    } else if (g_string_append_len(exchange->reply, data, (gssize)size)->len > MAX_REPLY_BYTES) {
        fail(&exchange->error, ERROR_TOO_LARGE, "the daemon's reply is larger than 64 MiB");
    }
    return exchange->error ? 0 : size;
}

static size_t give_file(char *data, size_t one, size_t size, void *context)
{
    Exchange *exchange = context;
    ssize_t count = read(*exchange->request->file, data, size);
    exchange->moved += MAX(count, 0);
    if (count >= 0)
        return (size_t)count;
    fail_errno(&exchange->error, "cannot read the file");
    return CURL_READFUNC_ABORT;
}

/* The call under way has the client's connection, so this takes another. */
static void show_image_stage(const Exchange *waiting)
{
    g_autoptr(GString) reply = g_string_new(NULL);
    Exchange exchange = { .request = &(Request){ 0 }, .curl = curl_easy_init(), .reply = reply };
    aim(exchange.curl, waiting->client->endpoint, "/v1/status");
    curl_easy_setopt(exchange.curl, CURLOPT_TIMEOUT, STATUS_TIMEOUT_S);
    curl_easy_setopt(exchange.curl, CURLOPT_WRITEFUNCTION, take_reply);
    curl_easy_setopt(exchange.curl, CURLOPT_WRITEDATA, &exchange);
    curl_easy_perform(exchange.curl);
    curl_easy_cleanup(exchange.curl);
    g_clear_error(&exchange.error);

    json_auto_t *status = json_loads(reply->str, 0, NULL);
    progress_show_stage(waiting->request->doing,
                        record_text(status_component(status, "image"), "detail"));
}

static int show_progress(void *context, curl_off_t to_receive, curl_off_t received,
                         curl_off_t to_send, curl_off_t sent)
{
    Exchange *exchange = context;
    const Request *request = exchange->request;
    if (request->yields_to_signals && !exchange->error && signals_are_pending())
        return !fail(&exchange->error, ERROR_INTERNAL, "interrupted");
    if (!progress_is_due())
        return 0;

    if (request->may_build_image) {
        show_image_stage(exchange);
    } else {
        g_autofree char *size = table_format_bytes(exchange->moved);
        progress_show(request->doing, exchange->moved ? size : "");
    }
    return 0;
}

static struct curl_slist *list_headers(const Endpoint *endpoint, const Request *request)
{
    g_autofree char *authorization = g_strconcat("Authorization: Bearer ", endpoint->key, NULL);
    struct curl_slist *headers = curl_slist_append(NULL, authorization);
    if (request->body)
        headers = curl_slist_append(headers, "Content-Type: application/json");
    if (request->header)
        headers = curl_slist_append(headers, request->header);

    g_autofree char *key = random_name("Idempotency-Key: ", 32);
    return request->method && !request->is_repeatable ? curl_slist_append(headers, key) : headers;
}

static void prepare(Exchange *exchange, struct curl_slist *headers)
{
    CURL *curl = exchange->curl;
    const Request *request = exchange->request;
    aim(curl, exchange->client->endpoint, request->path);
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, take_reply);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, exchange);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, (long)!request->doing);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, show_progress);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, exchange);

    if (is_download(request)) {
        curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, FILE_BUFFER_BYTES);
    } else if (request->file) {
        curl_easy_setopt(curl, CURLOPT_UPLOAD, 1L);
        curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE,
                         (curl_off_t)(request->size ? request->size : -1));
        curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, FILE_BUFFER_BYTES);
        curl_easy_setopt(curl, CURLOPT_READFUNCTION, give_file);
        curl_easy_setopt(curl, CURLOPT_READDATA, exchange);
    } else if (request->method) {
        g_autofree char *body = json_dumps(request->body, JSON_COMPACT);
        curl_easy_setopt(curl, CURLOPT_COPYPOSTFIELDS, body ? body : "");
    }
}

static bool is_drop(CURLcode result)
{
    return result == CURLE_GOT_NOTHING || result == CURLE_RECV_ERROR ||
           result == CURLE_SEND_ERROR || result == CURLE_SEND_FAIL_REWIND ||
           result == CURLE_PARTIAL_FILE;
}

/* Gives false if what has been moved cannot be taken back, as with a pipe. */
static bool start_over(Exchange *exchange)
{
    const Request *request = exchange->request;
    if (exchange->moved &&
        (!request->file || lseek(*request->file, -exchange->moved, SEEK_CUR) < 0 ||
         (is_download(request) && ftruncate(*request->file, 0) < 0)))
        return false;
    exchange->moved = 0;
    return true;
}

bool client_back_off(gint64 asked_s, gint64 *waited_s)
{
    gint64 seconds = MAX(asked_s, 1);
    if (seconds > MAX_BACK_OFF_S - *waited_s)
        return false;
    *waited_s += seconds;

    /* Spread, or all who were refused together would come back together. */
    g_usleep((gulong)(seconds * G_USEC_PER_SEC + g_random_int_range(0, G_USEC_PER_SEC / 4)));
    return true;
}

static bool has_waited_its_turn(Exchange *exchange, gint64 *waited_s)
{
    curl_off_t asked_s = 0;
    curl_easy_getinfo(exchange->curl, CURLINFO_RETRY_AFTER, &asked_s);
    return status_of(exchange) == 429 && start_over(exchange) && client_back_off(asked_s, waited_s);
}

static bool perform(Exchange *exchange, GError **error)
{
    size_t retries = 0;
    for (gint64 waited_s = 0;; g_string_truncate(exchange->reply, 0)) {
        CURLcode result = curl_easy_perform(exchange->curl);
        if (exchange->error) {
            g_propagate_error(error, exchange->error);
            return false;
        }
        if (result == CURLE_OK && has_waited_its_turn(exchange, &waited_s))
            continue;
        if (result == CURLE_OK)
            return true;

        /* After a drop, a daemon that cannot be reached may be restarting. */
        if (!retries && !is_drop(result))
            return fail_unreachable(exchange->client, result, error);
        if (retries == G_N_ELEMENTS(retry_delays_ms) || !start_over(exchange))
            return client_fail_dropped(
                exchange->client,
                exchange->request->method ? "; the call may have taken effect" : "", error);
        g_usleep(retry_delays_ms[retries++] * G_TIME_SPAN_MILLISECOND);
    }
}

static json_t *read_reply(const Exchange *exchange, GError **error)
{
    long status = status_of(exchange);
    if (status == 204 || (status == 200 && is_download(exchange->request)))
        return json_object();

    json_t *reply =
        status / 100 == 2 ? json_loads(exchange->reply->str, JSON_ALLOW_NUL, NULL) : NULL;
    if (!reply)
        client_fail_refused(exchange->client, status, exchange->reply, error);
    return reply;
}

json_t *client_send(Client *client, const Request *request, GError **error)
{
    if (!client_endpoint(client, error))
        return NULL;

    g_autoptr(GString) reply = g_string_new(NULL);
    Exchange exchange = { client, request, client->curl, reply };
    struct curl_slist *headers = list_headers(client->endpoint, request);
    prepare(&exchange, headers);
    bool answered = perform(&exchange, error);
    curl_slist_free_all(headers);
    return answered ? read_reply(&exchange, error) : NULL;
}

json_t *client_send_to(Client *client, const char *collection, const char *id, Request request,
                       GError **error)
{
    g_autofree char *path = g_strconcat("/v1/", collection, "/", id, request.path, NULL);
    request.path = path;
    return client_send(client, &request, error);
}

json_t *client_get(Client *client, const char *path, GError **error)
{
    return client_send(client, &(Request){ .path = path }, error);
}

json_t *client_get_page(Client *client, const Request *request, char **cursor, GError **error)
{
    g_autoptr(GString) path = g_string_new(request->path);
    query_add(path, "cursor", *cursor);
    json_t *page =
        client_send(client, &(Request){ .path = path->str, .doing = request->doing }, error);
    g_free(*cursor);
    *cursor = g_strdup(json_string_value(json_object_get(page, "next_cursor")));
    return page;
}
