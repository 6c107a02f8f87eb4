#include "guest/spawn.h"

#include "daemon/util/io.h"
#include "guest/programs.h"
#include "guest/workload.h"

#include <errno.h>
#include <fcntl.h>
#include <pty.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define PIPE_BYTES (256 * KIB)

static bool open_terminal(const TerminalSize *size, int ours[3], int theirs[3])
{
    struct winsize window = { .ws_row = size->rows, .ws_col = size->columns };
    return openpty(&ours[0], &theirs[0], NULL, NULL, &window) == 0 &&
           (ours[1] = dup(ours[0])) >= 0 && (theirs[1] = dup(theirs[0])) >= 0 &&
           (theirs[2] = dup(theirs[0])) >= 0;
}

static bool open_pipes(int ours[3], int theirs[3])
{
    for (int i = 0; i < 3; i++) {
        int ends[2];
        if (pipe(ends) < 0)
            return false;
        ours[i] = ends[i == STDIN_FILENO];
        theirs[i] = ends[i != STDIN_FILENO];
        fcntl(ours[i], F_SETPIPE_SZ, (int)PIPE_BYTES);
    }
    return true;
}

/* Gives the directory, the arguments, NULL, the environment, NULL. */
static char **split(const Buffer *command, uint32_t n_arguments)
{
    char **strings = calloc(command->size + n_arguments + 3, sizeof *strings);
    size_t count = 0;
    for (size_t at = 0; strings && at < command->size; at += strlen(strings[count++]) + 1) {
        count += count == 1 + n_arguments;
        strings[count] = buffer_data(command) + at;
    }
    return strings;
}

static _Noreturn void become(const RunMessage *run, const Buffer *command, const int streams[3],
                             int failure)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    for (int i = 0; i < 3; i++)
        dup2(streams[i], i);
    if (run->terminal.rows)
        ioctl(STDIN_FILENO, TIOCSCTTY, 0);

    char **strings = split(command, run->n_arguments);
    if (!strings || !strings[0] || chdir(strings[0]) < 0) {
        ExitMessage message = { .kind = strings ? EXIT_NO_DIRECTORY : EXIT_NOT_STARTED,
                                .status = errno };
        io_write(failure, &message, sizeof message);
        _exit(EXIT_FAILURE);
    }
    closefrom(STDERR_FILENO + 1);
    environ = strings + run->n_arguments + 2;
    _exit(program_run(run->program, strings + 1));
}

bool spawn(const RunMessage *run, const Buffer *command, Child *child)
{
    int theirs[3] = { -1, -1, -1 };
    int failure[2] = { -1, -1 };
    *child = (Child){ .pid = -1, .fds = { -1, -1, -1 } };
    if (pipe2(failure, O_NONBLOCK) == 0 &&
        (run->terminal.rows ? open_terminal(&run->terminal, child->fds, theirs)
                            : open_pipes(child->fds, theirs)))
        child->pid = workload_fork();
    if (child->pid == 0)
        become(run, command, theirs, failure[1]);

    child->failure = failure[0];
    fd_close(&failure[1]);
    for (int i = 0; i < 3; i++) {
        fd_close(&theirs[i]);
        if (child->pid > 0 && child->fds[i] >= 0)
            fcntl(child->fds[i], F_SETFL, O_NONBLOCK);
    }
    return child->pid > 0;
}
