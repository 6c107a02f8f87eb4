#include "cli/help.h"
#include "cli/invocation.h"
#include "cli/output.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#define EXIT_USAGE 2

static void prepare_process(void)
{
    signal(SIGPIPE, SIG_IGN);
    signal(SIGCHLD, SIG_DFL); /* if it came ignored, no helper's status could be read */

    /* Or the daemon's socket would stand in for a closed standard stream. */
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
}

static bool run(Invocation *call, GError **error)
{
    bool wants_help = invocation_option(call, OPTION_HELP);
    if (invocation_option(call, OPTION_VERSION)) {
        puts("cairn " CAIRN_VERSION);
    } else if (!call->command) {
        help_print_commands(call->words->str);
        call->exit_code = wants_help ? EXIT_SUCCESS : EXIT_USAGE;
    } else if (wants_help) {
        help_print_usage(call->command);
    } else if (!call->command->handle(call, error)) {
        return false;
    }
    return output_flush(error);
}

int main(int argc, char **argv)
{
    prepare_process();

    g_auto(Invocation) call;
    g_autoptr(GError) error = NULL;
    bool succeeded = invocation_parse(&call, argc, argv, &error) && run(&call, &error);
    output_erase_transient();
    if (succeeded || g_error_matches(error, G_FILE_ERROR, G_FILE_ERROR_PIPE))
        return call.exit_code;

    output_notice("%s", error->message);
    if (call.command && call.command->passes_exit_code)
        return EXIT_NOT_THE_PROGRAM;
    return error_is(error, ERROR_BAD_REQUEST) ? EXIT_USAGE : EXIT_FAILURE;
}
