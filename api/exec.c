#include "api/handlers.h"
#include "api/views.h"

#include <limits.h>

#define MAX_SCRIPT_BYTES 16384
#define MAX_STDIN_BYTES (UINT32_C(1024) * 1024)
#define DEFAULT_TIMEOUT_MS 30000
#define MAX_TIMEOUT_MS (INT64_C(24) * 60 * 60 * 1000)

static bool read_program(const Call *call, Program *program, GStrv *arguments, GError **error)
{
    const char *script = NULL;
    if (!body_text(call, "command", MAX_SCRIPT_BYTES, &script, error) ||
        !body_texts(call, "argv", arguments, error))
        return false;
    if (!script == !*arguments)
        return fail(error, ERROR_INVALID_REQUEST, "give exactly one of command and argv");

    *program = script ? PROGRAM_SHELL : PROGRAM_ARGV;
    if (script)
        *arguments = g_strdupv((char *[]){ (char *)script, NULL });
    return ((*arguments)[0] && *(*arguments)[0]) ||
           fail(error, ERROR_INVALID_REQUEST,
                script ? "command is empty" : "argv names no program");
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
    Command command = { 0 };
    g_auto(GStrv) arguments = NULL;
    g_auto(GStrv) environment = NULL;
    g_autoptr(GBytes) input = NULL;
    int64_t timeout_ms = DEFAULT_TIMEOUT_MS;
    if (!read_program(call, &command.program, &arguments, error) ||
        !body_text(call, "cwd", PATH_MAX - 1, &command.directory, error) ||
        !body_texts(call, "env", &environment, error) ||
        !check_environment(environment, "env", error) ||
        !body_bytes(call, "stdin", MAX_STDIN_BYTES, &input, error) ||
        !body_integer(call, "timeout_ms", 1, MAX_TIMEOUT_MS, &timeout_ms, error))
        return false;

    command.arguments = arguments;
    command.environment = environment;
    g_autoptr(Stream) stream = sandbox_run(call->service, call->caller, call->id, &command, error);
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
