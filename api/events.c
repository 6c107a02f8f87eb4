/* A workspace's changes, as server-sent events. */
#include "db/events.h"

#include "api/download.h"
#include "api/handlers.h"

#include <inttypes.h>

#define RESUME_HEADER "Last-Event-ID"
/* Keeps proxies from closing a quiet stream, and shows when the client has gone. */
#define HEARTBEAT (15 * G_TIME_SPAN_SECOND)

typedef struct {
    Service *service;
    char *workspace_id;
    int64_t cursor;
    uint64_t commits;
    GString *text;
} Feed;

static void add_message(Feed *feed, int64_t id, const char *type, json_t *taken)
{
    json_auto_t *data = taken;
    g_autofree char *line = json_dumps(data, JSON_COMPACT);
    g_string_append_printf(feed->text, "id: %" PRId64 "\nevent: %s\ndata: %s\n\n", id, type, line);
}

static bool catch_up(Feed *feed, GError **error)
{
    Db *db = service_db(feed->service);
    int64_t forgotten;
    int64_t last;
    g_autoptr(GPtrArray) events =
        db_event_range(db, &forgotten, &last, error)
            ? db_event_list(db, feed->workspace_id, feed->cursor, last, error)
            : NULL;

    /* Asked again, since events may have been forgotten while they were being listed. */
    if (!events || !db_event_range(db, &forgotten, &(int64_t){ 0 }, error))
        return false;
    if (feed->cursor < forgotten || feed->cursor > last) {
        g_ptr_array_set_size(events, 0);
        add_message(feed, last, "reset", json_pack("{s:s}", "type", "reset"));
    }

    for (guint i = 0; i < events->len; i++) {
        const Event *event = events->pdata[i];
        add_message(feed, event->sequence, event->type,
                    json_pack("{s:s, s:s, s:s*, s:s*, s:s}", "type", event->type, "sandbox_id",
                              event->sandbox_id, "snapshot_id", event->snapshot_id, "status",
                              event->status, "at", event->at));
    }
    feed->cursor = last;
    return true;
}

/* A message with no data is no event, but moves on the place that a client would resume from. */
static void add_heartbeat(Feed *feed)
{
    g_string_append_printf(feed->text, "id: %" PRId64 "\n\n", feed->cursor);
}

static gssize read_feed(void *context, void *data, size_t size, GError **error)
{
    Feed *feed = context;
    gint64 deadline = g_get_monotonic_time() + HEARTBEAT;
    while (!feed->text->len) {
        GTimeSpan left = deadline - g_get_monotonic_time();
        if (left <= 0)
            add_heartbeat(feed);
        else if (!service_await_commit(feed->service, &feed->commits, left))
            break;
        else if (!catch_up(feed, error))
            return -1;
    }
    return bytes_take(feed->text, data, size);
}

static void feed_free(void *context)
{
    g_autofree Feed *feed = context;
    g_free(feed->workspace_id);
    g_string_free(feed->text, TRUE);
}

bool handle_events(Call *call, GError **error)
{
    int64_t cursor;
    const char *resumed = call_header(call, RESUME_HEADER);
    if (!db_event_range(service_db(call->service), &(int64_t){ 0 }, &cursor, error))
        return false;
    if (resumed && *resumed && !g_ascii_string_to_signed(resumed, 10, 0, INT64_MAX, &cursor, NULL))
        return fail(error, ERROR_INVALID_REQUEST, RESUME_HEADER " must be the id of an event");

    Feed feed = { call->service, g_strdup(call->caller->workspace_id), cursor, 0,
                  g_string_new(NULL) };
    add_heartbeat(&feed);
    download_start(call, "text/event-stream",
                   (Source){ g_memdup2(&feed, sizeof feed), read_feed, feed_free });
    return true;
}
