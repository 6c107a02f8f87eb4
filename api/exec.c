#include "api/handlers.h"
#include "api/views.h"
#include "db/requests.h"

#include <limits.h>

#define MAX_STDIN_BYTES (UINT32_C(1024) * 1024)
#define DEFAULT_TIMEOUT_MS 30000
#define MAX_TIMEOUT_MS (INT64_C(24) * 60 * 60 * 1000)

static void add_output(json_t *view, const char *name, const Output *output)
{
    g_autofree char *flag = g_strconcat(name, "_truncated", NULL);
    json_object_set_new(view, name, view_text(output->bytes->str, output->bytes->len));
    if (output->truncated)
        json_object_set_new(view, flag, json_true());
}

bool handle_exec(Call *call, GError **error)
{
    Command command = { 0 };
    const char *script = NULL;
    g_auto(GStrv) arguments = NULL;
    g_auto(GStrv) environment = NULL;
    g_autoptr(GBytes) input = NULL;
    int64_t timeout_ms = DEFAULT_TIMEOUT_MS;
    if (!body_text(call, "command", SIZE_MAX, &script, error) ||
        !body_texts(call, "argv", &arguments, error) ||
        !choose_program(script, &arguments, &command.program, error) ||
        !body_text(call, "cwd", PATH_MAX - 1, &command.directory, error) ||
        !body_texts(call, "env", &environment, error) ||
        !check_environment(environment, "env", error) ||
        !body_bytes(call, "stdin", MAX_STDIN_BYTES, &input, error) ||
        !body_integer(call, "timeout_ms", 1, MAX_TIMEOUT_MS, &timeout_ms, error))
        return false;

    command.arguments = arguments;
    command.environment = environment;
    if (!db_request_note(service_db(call->service), call->caller, call->id, error))
        return false;
    g_autoptr(Stream) stream = sandbox_run(call->service, call->caller, call->id, &command, error);
    call->took_effect = stream != NULL;
    g_autoptr(ExecResult) result = stream ? exec_collect(stream, input, timeout_ms, error) : NULL;
    if (!result)
        return false;

    call->reply = view_exit(&result->exit, result->timed_out);
    add_output(call->reply, "stdout", &result->out);
    add_output(call->reply, "stderr", &result->err);
    json_object_set_new(call->reply, "duration_ms", json_integer(result->duration_ms));
    return true;
}

bool replay_exec(Call *call, GError **error)
{
    return fail(error, ERROR_INVALID_STATE,
                "a command with this Idempotency-Key was started before and its result is lost; it "
                "was not run again");
}
