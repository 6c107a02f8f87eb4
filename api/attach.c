/* The attach call, up to the point where the connection becomes a WebSocket. */
#include "api/handlers.h"
#include "api/upgrade.h"
#include "daemon/util/environment.h"

#define ENVIRONMENT_HEADER "X-Zode-Env"

static bool read_environment(Call *call, GError **error)
{
    const char *header = call_header(call, ENVIRONMENT_HEADER);
    if (!header)
        return true;

    gsize size;
    g_autofree char *padded = g_strconcat(header, &"==="[3 - (4 - strlen(header) % 4) % 4], NULL);
    g_autofree guchar *text =
        g_base64_decode(g_strdelimit(g_strdelimit(padded, "-", '+'), "_", '/'), &size);
    json_auto_t *array = json_loadb((const char *)text, size, JSON_ALLOW_NUL, NULL);
    if (!array)
        return fail(error, ERROR_BAD_REQUEST,
                    ENVIRONMENT_HEADER " must be base64url of a JSON array of KEY=VALUE");

    g_auto(GStrv) entries = NULL;
    if (!read_texts(array, ENVIRONMENT_HEADER, &entries, error) ||
        !environment_check(entries, ENVIRONMENT_HEADER, error))
        return false;
    call->environment = environment_overlay(call->environment, entries);
    return true;
}

static bool read_program(const Call *call, Program *program, GStrv *arguments, GError **error)
{
    const char *script = NULL;
    if (!query_text(call, "command", &script, error) ||
        !query_texts(call, "argv", arguments, error))
        return false;

    *program = PROGRAM_SHELL;
    return (!script && !*arguments) || choose_program(script, arguments, program, error);
}

static bool read_terminal(const Call *call, TerminalSize *terminal, GError **error)
{
    bool wanted = false;
    int64_t rows = 24;
    int64_t columns = 80;
    if (!query_boolean(call, "tty", &wanted, error) ||
        !query_integer(call, "rows", 1, UINT16_MAX, &rows, error) ||
        !query_integer(call, "cols", 1, UINT16_MAX, &columns, error))
        return false;

    if (wanted)
        *terminal = (TerminalSize){ (uint16_t)rows, (uint16_t)columns };
    return true;
}

bool handle_attach(Call *call, GError **error)
{
    Command command = { 0 };
    g_auto(GStrv) arguments = NULL;
    g_autofree char *answer = upgrade_prepare(call, error);
    if (!answer || !read_program(call, &command.program, &arguments, error) ||
        !read_terminal(call, &command.terminal, error) || !read_environment(call, error) ||
        !query_text(call, "cwd", &command.directory, error))
        return false;

    command.arguments = arguments;
    command.environment = call->environment;
    return upgrade_accept(call, answer,
                          sandbox_run(call->service, call->caller, call->id, &command, error));
}
