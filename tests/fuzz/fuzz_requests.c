/* Any request, through the real server, routes, keys, handlers and database, with any answer from
 * the guest behind it. None may get a 500, broken JSON, or word of the other workspace.
 *
 * Input: sections with the request line and headers, one to a line; the body, or after an upgrade
 * the WebSocket's bytes; and the guest's answers (see support/host.h). */
#include "api/routes.h"
#include "daemon/util/io.h"
#include "tests/fuzz/support/host.h"

#include <arpa/inet.h>
#include <jansson.h>
#include <unistd.h>

#define SEEDS "seeds" /* where ./run has the fuzzer look */
#define OURS "aaaaaaaaaaaaaaaa"
#define OTHERS_SECRET "known-only-to-the-other"
#define MAX_REPLY_BYTES (16 * KIB)

static struct sockaddr_in server = { .sin_family = AF_INET };

/* calls.py makes better ones, but only for what api/openapi.yaml describes. */
static void add_seed(size_t number)
{
    const Route *route = &routes[number];
    g_autoptr(GString) seed = g_string_new(NULL);
    g_string_printf(seed, "%s %s\nAuthorization: Bearer operator~~~~{", route->method, route->path);
    g_string_replace(seed, "{id}", strstr(route->path, "/snapshots/") ? "snp_" OURS : "sbx_" OURS,
                     0);
    g_auto(GStrv) fields = g_strsplit(route->fields ? route->fields : "", " ", -1);
    for (char **field = fields; *field; field++)
        g_string_append_printf(seed, "\"%s\": null%s", *field, field[1] ? ", " : "");

    g_autofree char *path = g_strdup_printf(SEEDS "/route-%zu", number);
    MUST(g_file_set_contents(path, g_string_append_c(seed, '}')->str, -1, &no_error));
}

void fuzz_set_up(void)
{
    MUST(g_mkdir_with_parents(SEEDS, 0700) == 0);
    for (size_t i = 0; i < n_routes; i++)
        add_seed(i);
    server.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    server.sin_port = htons(host_start());
}

/* Framing is libmicrohttpd's job, and a wrong one only makes it wait for more. */
static bool is_framing(const char *line)
{
    const char *const names[] = { "content-length", "transfer-encoding", "expect", "connection" };
    for (size_t i = 0; i < G_N_ELEMENTS(names); i++)
        if (strcasestr(line, names[i]))
            return true;
    return !g_ascii_isalpha(*line);
}

static char *take_line(Input *head)
{
    Input line = input_until(head, "\n");
    return g_strdelimit(g_strndup(line.data, line.size), "\r", '_');
}

static bool wants_upgrade(const GString *request)
{
    return strcasestr(request->str, "\nUpgrade:");
}

static GString *make_head(Input head, size_t body_size)
{
    GString *request = g_string_new(NULL);
    g_autofree char *first = take_line(&head);
    g_string_printf(request, "%s HTTP/1.1\r\nHost: localhost\r\n", first);
    while (head.size) {
        g_autofree char *line = take_line(&head);
        if (!is_framing(line))
            g_string_append_printf(request, "%s\r\n", line);
    }
    g_string_append_printf(request, "Connection: close\r\nContent-Length: %zu\r\n\r\n",
                           wants_upgrade(request) ? 0 : body_size);
    return request;
}

static bool receive_more(int client, GString *reply)
{
    char block[4096];
    ssize_t size = read(client, block, sizeof block);
    g_string_append_len(reply, block, MAX(size, 0));
    return size > 0 && reply->len < MAX_REPLY_BYTES;
}

static bool has_status(const GString *reply, const char *status)
{
    return g_str_has_prefix(reply->str, "HTTP/1.1 ") &&
           g_str_has_prefix(reply->str + strlen("HTTP/1.1 "), status);
}

static GString *exchange(const GString *head, Input body)
{
    auto_fd int client = socket(AF_INET, SOCK_STREAM, 0);
    MUST(connect(client, (const struct sockaddr *)&server, sizeof server) == 0);
    io_send(client, head->str, head->len, NULL, 0);
    if (!wants_upgrade(head))
        io_send(client, body.data, body.size, NULL, 0);

    GString *reply = g_string_new(NULL);
    while (!strstr(reply->str, "\r\n\r\n") && receive_more(client, reply))
        continue;
    if (has_status(reply, "101"))
        io_send(client, body.data, body.size, NULL, 0);
    if (has_status(reply, "101") || strstr(reply->str, "text/event-stream"))
        shutdown(client, SHUT_WR);
    while (receive_more(client, reply))
        continue;
    return reply;
}

static bool mentions(Input input, const char *text)
{
    return memmem(input.data, input.size, text, strlen(text));
}

static void check_reply(Input input, const GString *reply)
{
    if (has_status(reply, "500") && !strstr(reply->str, g_strerror(EPERM)))
        g_error("the reply is an internal error: %s", reply->str);
    if (mentions((Input){ reply->str, reply->len }, OTHERS_SECRET) &&
        !mentions(input, OTHERS_SECRET) && !mentions(input, "operator"))
        g_error("the reply tells of another workspace: %s", reply->str);

    const char *end = strstr(reply->str, "\r\n\r\n");
    if (!end || !end[4] || reply->len >= MAX_REPLY_BYTES)
        return;
    Input head = { reply->str, (size_t)(end - reply->str) };
    json_auto_t *body = json_loads(end + 4, JSON_ALLOW_NUL, NULL);
    if (mentions(head, "application/json") && !mentions(head, "chunked") && !json_is_object(body))
        g_error("the reply is no JSON object: %s", reply->str);
}

void fuzz_one(Input input)
{
    Input rest = input;
    Input lines = input_section(&rest);
    Input body = input_section(&rest);
    g_autoptr(GString) head = make_head(lines, body.size);

    host_begin_run(rest);
    g_autoptr(GString) reply = exchange(head, body);
    host_end_run();
    check_reply(input, reply);

    /* Were this key lost to an earlier input, all others would stop at the door. */
    if (strstr(head->str, "localhost\r\nAuthorization: Bearer full\r\n") &&
        has_status(reply, "401"))
        g_assert_null(strstr(reply->str, "the API key is not valid"));
}
