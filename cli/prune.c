#include "cli/output.h"
#include "cli/resolve.h"
#include "cli/sandboxes.h"
#include "cli/table.h"

static bool set_words(json_t *body, const char *field, const GPtrArray *words, guint first,
                      GError **error)
{
    json_t *array = json_array();
    json_object_set_new(body, field, array);
    for (guint i = first; i < words->len; i++)
        if (json_array_append_new(array, json_string(words->pdata[i])) < 0)
            return fail(error, ERROR_BAD_REQUEST, "'%s' is not UTF-8", (char *)words->pdata[i]);
    return true;
}

static json_int_t count(const json_t *reply, const char *field)
{
    return json_integer_value(json_object_get(reply, field));
}

bool handle_prune(Invocation *call, GError **error)
{
    bool is_dry = invocation_option(call, OPTION_DRY_RUN);
    json_auto_t *body = json_pack("{s:b}", "dry_run", is_dry);
    g_autofree char *id = NULL;
    if (!body_set_text(body, "directory", invocation_operand(call, 1), error) ||
        !set_words(body, "argv", call->operands, call->command->program_at, error) ||
        !set_words(body, "keep", call->values[OPTION_KEEP], 0, error) ||
        !body_set_session(body, call, error) ||
        !(id = resolve_sandbox(call->client, invocation_operand(call, 0), error)))
        return false;

    json_auto_t *reply =
        sandbox_send(call->client, id, (Request){ "POST", "/prune", body, "Pruning" }, error);
    g_autofree char *size = table_format_bytes(count(reply, "freed_bytes"));
    if (reply && !invocation_print_json(call, reply))
        output_line("%s %lld of %lld files (%s)", is_dry ? "would remove" : "removed",
                    count(reply, "deleted"), count(reply, "before"), size);
    return reply != NULL;
}
