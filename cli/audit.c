#include "cli/invocation.h"
#include "cli/table.h"

#define DEFAULT_LIMIT 100
#define MAX_PAGE 1000

static bool gather(Client *client, json_t *entries, gint64 limit, GError **error)
{
    g_autofree char *cursor = NULL;
    do {
        g_autoptr(GString) path = g_string_new(NULL);
        g_string_printf(path, "/v1/audit?limit=%d",
                        (int)MIN(limit - (gint64)json_array_size(entries), MAX_PAGE));
        json_auto_t *page =
            client_get_page(client, &(Request){ .path = path->str }, &cursor, error);
        if (!page)
            return false;
        json_array_extend(entries, json_object_get(page, "entries"));
    } while (cursor && (gint64)json_array_size(entries) < limit);
    return true;
}

static char *describe_actor(const json_t *entry)
{
    return g_strdup(*record_text(entry, "email") ? record_text(entry, "email") : "(cairnd)");
}

static char *describe_outcome(const json_t *entry)
{
    return g_strdup(*record_text(entry, "outcome") ? record_text(entry, "outcome") : "unfinished");
}

bool handle_audit(Invocation *call, GError **error)
{
    static const Column columns[] = {
        { "TIME", "at" },
        { "WHO", .describe = describe_actor },
        { "ACTION", "action" },
        { "OUTCOME", .describe = describe_outcome },
        { "TARGET", "target" },
        { "MADE", "result" },
        { "KEY", "key_id" },
        { "ADDRESS", "address" },
        { NULL },
    };
    gint64 limit = DEFAULT_LIMIT;
    json_t *entries = json_array();
    json_auto_t *whole = json_pack("{s:o}", "entries", entries);
    if (!invocation_number(call, OPTION_LIMIT, &limit, error) ||
        !gather(call->client, entries, limit, error))
        return false;
    if (!invocation_print_json(call, whole))
        table_print(columns, entries);
    return true;
}
