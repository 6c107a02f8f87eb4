#include "cli/body.h"
#include "cli/output.h"
#include "cli/resolve.h"
#include "cli/sandboxes.h"
#include "cli/table.h"

bool handle_prune(Invocation *call, GError **error)
{
    bool is_dry = invocation_option(call, OPTION_DRY_RUN);
    json_auto_t *body = json_pack("{s:b}", "dry_run", is_dry);
    g_autofree char *id = NULL;
    if (!body_set_text(body, "directory", invocation_operand(call, 1), error) ||
        !body_set_words(body, "keep", call->values[OPTION_KEEP], 0, error) ||
        !body_set_command(body, call, error) ||
        !(id = resolve_sandbox(call->client, invocation_operand(call, 0), error)))
        return false;

    json_auto_t *reply =
        sandbox_send(call->client, id, (Request){ "POST", "/prune", body, "Pruning" }, error);
    g_autofree char *size = table_format_bytes(record_number(reply, "freed_bytes"));
    if (reply && !invocation_print_json(call, reply))
        output_line("%s %lld of %lld files (%s)", is_dry ? "would remove" : "removed",
                    record_number(reply, "deleted"), record_number(reply, "before"), size);
    return reply != NULL;
}
