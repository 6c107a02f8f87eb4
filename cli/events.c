/* Follows the daemon's server-sent events, and goes on where it was after a drop or a restart. */
#include "cli/output.h"
#include "cli/sandboxes.h"
#include "daemon/util/io.h"

#define MAX_MESSAGE_BYTES (64 * KIB)
#define RECONNECT_INTERVAL (G_USEC_PER_SEC / 2)
#define RECONNECT_PATIENCE (5 * G_TIME_SPAN_MINUTE)

typedef struct {
    const Invocation *call;
    const char *sandbox_id; /* NULL for all */
    GString *unread;
    guint64 last_id;
    gint64 last_heard; /* 0 before the first message */
    bool is_connected;
    bool cannot_print;
} Follower;

static void print_event(const Follower *follower, const json_t *event)
{
    static const char *const fields[] = { "at", "type", "sandbox_id", "snapshot_id", "status" };
    bool is_reset = record_is(event, "type", "reset");
    if ((follower->sandbox_id && !is_reset &&
         !record_is(event, "sandbox_id", follower->sandbox_id)) ||
        invocation_print_json(follower->call, event))
        return;

    g_autoptr(GString) line = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (*record_text(event, fields[i]))
            g_string_append_printf(line, "%s%s", line->len ? "  " : "",
                                   record_text(event, fields[i]));
    output_line("%s%s", line->str, is_reset ? ": some events were missed" : "");
}

static void take_message(Follower *follower, const char *message)
{
    g_auto(GStrv) lines = g_strsplit(message, "\n", -1);
    for (char **line = lines; *line; line++)
        if (g_str_has_prefix(*line, "id:")) {
            follower->last_id = g_ascii_strtoull(*line + strlen("id:"), NULL, 10);
        } else if (g_str_has_prefix(*line, "data:")) {
            json_auto_t *event = json_loads(*line + strlen("data:"), 0, NULL);
            if (event)
                print_event(follower, event);
        }

    if (!follower->is_connected)
        output_notice("waiting for events");
    follower->is_connected = true;
    follower->last_heard = g_get_monotonic_time();
}

/* Only whole messages count, so that one that is cut short comes again. */
static bool take_bytes(void *context, const char *data, size_t size, GError **error)
{
    Follower *follower = context;
    char *message = g_string_append_len(follower->unread, data, (gssize)size)->str;
    for (char *end; (end = strstr(message, "\n\n")); message = end + 2) {
        *end = '\0';
        take_message(follower, message);
    }
    g_string_erase(follower->unread, 0, message - follower->unread->str);

    follower->cannot_print = !output_flush(error);
    return !follower->cannot_print &&
           (follower->unread->len <= MAX_MESSAGE_BYTES ||
            fail(error, ERROR_TOO_LARGE, "the daemon sent an event of more than 64 KiB"));
}

/* Gives whether it is worth another try. */
static bool follow(Follower *follower, GError **error)
{
    g_autofree char *resume =
        g_strdup_printf("Last-Event-ID: %" G_GUINT64_FORMAT, follower->last_id);
    Request request = { .path = "/v1/events",
                        .header = follower->last_heard ? resume : NULL,
                        .receive = take_bytes,
                        .context = follower };
    g_autoptr(GError) failure = NULL;
    g_string_truncate(follower->unread, 0);
    json_auto_t *reply = client_send(follower->call->client, &request, &failure);
    if (reply)
        client_fail_dropped(follower->call->client, "", &failure);

    if (!follower->last_heard || follower->cannot_print || error_is(failure, ERROR_UNAUTHORIZED) ||
        (!follower->is_connected &&
         g_get_monotonic_time() - follower->last_heard > RECONNECT_PATIENCE)) {
        g_propagate_error(error, g_steal_pointer(&failure));
        return false;
    }
    if (follower->is_connected)
        output_notice("%s; trying again", failure->message);
    follower->is_connected = false;
    return true;
}

bool handle_events(Invocation *call, GError **error)
{
    const char *named = invocation_operand(call, 0);
    json_auto_t *sandbox = NULL;
    if (named && !(sandbox = sandbox_get(call->client, named, error)))
        return false;

    g_autoptr(GString) unread = g_string_new(NULL);
    Follower follower = { call, named ? record_text(sandbox, "id") : NULL, unread };
    while (follow(&follower, error))
        g_usleep(RECONNECT_INTERVAL);
    return false;
}
