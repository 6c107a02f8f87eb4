/* The commands that run a program in a sandbox: exec and shell. */
#include "cli/exec.h"

#include "cli/mount.h"
#include "cli/resolve.h"

#include <unistd.h>

static json_t *new_environment(bool on_terminal)
{
    json_t *environment = json_array();
    if (on_terminal && g_getenv("TERM"))
        json_array_append_new(environment, json_sprintf("TERM=%s", g_getenv("TERM")));
    return environment;
}

bool shell_is_wanted(const Invocation *call)
{
    return isatty(STDIN_FILENO) && isatty(STDOUT_FILENO) && !invocation_option(call, OPTION_JSON);
}

bool shell_check_mount(const Invocation *call, char **directory, GError **error)
{
    const char *given = invocation_option(call, OPTION_MOUNT);
    return !given || (*directory = mount_check(given, error));
}

bool shell_open(Invocation *call, const char *sandbox_id, const char *directory, bool is_optional,
                GError **error)
{
    bool on_terminal = isatty(STDIN_FILENO);
    json_auto_t *environment = new_environment(on_terminal);
    Attachment shell = { sandbox_id, .environment = environment, .on_terminal = on_terminal };
    fflush(stdout);
    return mount_attach(call->client, &shell, directory, is_optional, &call->exit_code, error);
}

bool run_with(Runner *runner, Invocation *call, bool on_terminal, GError **error)
{
    json_auto_t *environment = new_environment(on_terminal);
    g_autofree char *directory = NULL;
    g_autofree char *id = NULL;
    if (!invocation_pairs(call, OPTION_ENV, environment, error) ||
        !shell_check_mount(call, &directory, error) ||
        !(id = resolve_sandbox(call->client, invocation_operand(call, 0), error)))
        return false;

    Attachment attachment = { .sandbox_id = id,
                              .arguments = (char **)call->operands->pdata + 1,
                              .n_arguments = call->operands->len - 1,
                              .directory = invocation_option(call, OPTION_CWD),
                              .environment = environment,
                              .on_terminal = on_terminal };
    if (directory)
        return mount_attach(call->client, &attachment, directory, false, &call->exit_code, error);
    return runner(call->client, &attachment, &call->exit_code, error);
}

bool handle_exec(Invocation *call, GError **error)
{
    return run_with(attach_run, call, false, error);
}

bool handle_shell(Invocation *call, GError **error)
{
    return run_with(attach_run, call, isatty(STDIN_FILENO), error);
}
