/* snapshot push, and the commands that look after the bucket. */
#include "cli/body.h"
#include "cli/output.h"
#include "cli/pushed.h"
#include "cli/resolve.h"
#include "cli/snapshots.h"
#include "cli/table.h"
#include "cli/tags.h"

#include <stdlib.h>

bool handle_snapshot_push(Invocation *call, GError **error)
{
    g_autofree char *id = resolve_sole_snapshot(call, error);
    json_auto_t *body =
        json_pack("{s:b}", "verify", invocation_option(call, OPTION_VERIFY) != NULL);
    Request request = { "POST", "/push", body, "Pushing", .is_repeatable = true };
    json_auto_t *reply = id ? snapshot_send(call->client, id, request, error) : NULL;
    if (reply && !invocation_print_json(call, reply)) {
        g_autofree char *size = table_format_bytes(record_number(reply, "sent_bytes"));
        output_notice("sent %s", size);
        invocation_announce(call, json_object_get(json_object_get(reply, "snapshot"), "bucket"));
    }
    return reply != NULL;
}

static void print_problems(const json_t *problems, const char *fate)
{
    size_t i;
    const json_t *entry;
    json_array_foreach (problems, i, entry)
        output_notice("%s %s: %s", record_text(entry, "id"), fate, record_text(entry, "problem"));
}

bool handle_bucket_list(Invocation *call, GError **error)
{
    static const Column columns[] = {
        { "ID", "id" },
        { "SANDBOX", "sandbox_name" },
        { "REGION", "region" },
        { "SENT", "sent_bytes", table_format_bytes },
        { "CREATED", "created_at" },
        { "NAME", "name" },
        { "LABELS", .describe = tags_describe_labels, .is_optional = true },
        { NULL },
    };
    json_auto_t *reply = pushed_list(call->client, invocation_operand(call, 0), error);
    if (reply && !invocation_print_json(call, reply)) {
        table_print(columns, json_object_get(reply, "snapshots"));
        print_problems(json_object_get(reply, "unreadable"), "cannot be read");
    }
    return reply != NULL;
}

bool handle_bucket_delete(Invocation *call, GError **error)
{
    g_autofree char *id = resolve_pushed(call, error);
    Request request = { "DELETE", "", NULL, "Deleting" };
    json_auto_t *reply = id ? client_send_to(call->client, PUSHED, id, request, error) : NULL;
    if (reply)
        invocation_announce_end(call, id, "deleted from the bucket");
    return reply != NULL;
}

bool handle_bucket_recover(Invocation *call, GError **error)
{
    static const Column columns[] = {
        { "ID", "id" }, { "NAME", "name" }, { "STATUS", "status" }, { NULL }
    };
    json_auto_t *body = json_object();
    Request request = { "POST", "/v1/bucket/recover", body, "Recovering", .is_repeatable = true };
    json_auto_t *reply = body_set_option(body, call, OPTION_REGION, error)
                             ? client_send(call->client, &request, error)
                             : NULL;
    if (!reply)
        return false;

    const json_t *left = json_object_get(reply, "left");
    call->exit_code = json_array_size(left) ? EXIT_FAILURE : EXIT_SUCCESS;
    if (invocation_print_json(call, reply))
        return true;

    const json_t *sandboxes = json_object_get(reply, "sandboxes");
    json_int_t count = record_number(reply, "recovered");
    g_autofree char *size = table_format_bytes(record_number(reply, "received_bytes"));
    if (json_array_size(sandboxes))
        table_print(columns, sandboxes);
    print_problems(left, "was left");
    output_line("fetched %s, recovered %lld snapshot%s, and left %zu", size, count,
                count == 1 ? "" : "s", json_array_size(left));
    return true;
}
