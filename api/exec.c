/* The calls that run a command and wait for it. */
#include "daemon/vm/exec.h"
#include "api/handlers.h"
#include "api/views.h"
#include "daemon/util/names.h"
#include "db/requests.h"

#include <limits.h>

#define MAX_STDIN_BYTES (UINT32_C(1024) * 1024)
#define EXEC_TIMEOUT_MS 30000
#define PRUNE_TIMEOUT_MS 600000
#define MAX_TIMEOUT_MS (INT64_C(24) * 60 * 60 * 1000)

typedef struct {
    Command command;
    int64_t timeout_ms;
} Order;

static void order_clear(Order *order)
{
    g_strfreev(order->command.arguments);
    g_strfreev(order->command.environment);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Order, order_clear)

static bool read_order(const Call *call, Order *order, GError **error)
{
    Command *command = &order->command;
    const char *script = NULL;
    return body_text(call, "command", SIZE_MAX, &script, error) &&
           body_texts(call, "argv", &command->arguments, error) &&
           choose_program(script, &command->arguments, &command->program, error) &&
           body_text(call, "cwd", PATH_MAX - 1, &command->directory, error) &&
           body_texts(call, "env", &command->environment, error) &&
           environment_check(command->environment, "env", error) &&
           body_integer(call, "timeout_ms", 1, MAX_TIMEOUT_MS, &order->timeout_ms, error);
}

static void add_output(json_t *view, const char *name, const Output *output)
{
    g_autofree char *flag = g_strconcat(name, "_truncated", NULL);
    json_object_set_new(view, name, view_text(output->bytes->str, output->bytes->len));
    if (output->truncated)
        json_object_set_new(view, flag, json_true());
}

bool handle_exec(Call *call, GError **error)
{
    g_auto(Order) order = { .timeout_ms = EXEC_TIMEOUT_MS };
    g_autoptr(GBytes) input = NULL;
    if (!read_order(call, &order, error) ||
        !body_bytes(call, "stdin", MAX_STDIN_BYTES, &input, error) ||
        !db_request_note(service_db(call->service), call->caller, call->id, error))
        return false;

    g_autoptr(Stream) stream =
        sandbox_run(call->service, call->caller, call->id, &order.command, error);
    call->took_effect = stream != NULL;
    g_autoptr(ExecResult) result =
        stream ? exec_collect(stream, input, order.timeout_ms, error) : NULL;
    if (!result)
        return false;

    call->reply = view_exit(&result->exit, result->timed_out);
    add_output(call->reply, "stdout", &result->out);
    add_output(call->reply, "stderr", &result->err);
    json_object_set_new(call->reply, "duration_ms", json_integer(result->duration_ms));
    return true;
}

bool handle_prune(Call *call, GError **error)
{
    g_auto(Order) order = { .timeout_ms = PRUNE_TIMEOUT_MS };
    g_auto(GStrv) kept = NULL;
    PruneOptions options = { .command = &order.command };
    if (!read_order(call, &order, error) || !body_require(call, "directory", error) ||
        !body_text(call, "directory", PATH_MAX - 1, &options.directory, error) ||
        !body_texts(call, "keep", &kept, error) || !file_names_check(kept, "keep", error) ||
        !body_boolean(call, "dry_run", &options.dry_run, error))
        return false;

    PruneResult result;
    options.timeout_ms = order.timeout_ms;
    options.kept_names = kept;
    if (!sandbox_prune(call->service, call->caller, call->id, &options, &result, error))
        return false;

    json_int_t deleted = (json_int_t)MIN(result.pruned.files, result.files);
    call->reply = json_pack("{s:I, s:I, s:I, s:I}", "before", (json_int_t)result.files, "after",
                            (json_int_t)result.files - deleted, "deleted", deleted, "freed_bytes",
                            (json_int_t)MIN(result.pruned.bytes, INT64_MAX));
    return db_request_note(service_db(call->service), call->caller, call->id, error);
}
