#include "guest/programs.h"
#include "guest/export.h"
#include "guest/files.h"
#include "guest/import.h"
#include "guest/ports.h"
#include "guest/prune.h"
#include "guest/tools.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define RESUME_HOOKS "/etc/cairn/resume.d"

/* As a shell reports them. */
#define EXIT_CANNOT_RUN 126
#define EXIT_NOT_FOUND 127

static int run_argv(char **arguments)
{
    execvp(arguments[0], arguments);
    int cause = errno;
    dprintf(STDERR_FILENO, "%s: %s\n", arguments[0], strerror(cause));
    return cause == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

static int run_shell(char *script)
{
    char *arguments[] = { "bash", "-l", script ? "-c" : NULL, "--", script, NULL };
    tools_keep_path();
    execv("/bin/bash", arguments);
    execvp("bash", arguments);
    arguments[0] = access("/bin/sh", X_OK) == 0 ? "/bin/sh" : TOOLS_SHELL;
    return run_argv(arguments);
}

static int run_resume_hooks(void)
{
    glob_t hooks;
    int failures = 0;
    glob(RESUME_HOOKS "/*", GLOB_MARK, NULL, &hooks);
    for (size_t i = 0; i < hooks.gl_pathc; i++) {
        char *path = hooks.gl_pathv[i];
        if (strchr("/~", path[strlen(path) - 1]) || access(path, X_OK) < 0)
            continue;

        int status = 0;
        pid_t child = fork();
        if (child == 0)
            _exit(run_argv((char *[]){ path, NULL }));
        failures += child < 0 || waitpid(child, &status, 0) < 0 || status != 0;
    }
    globfree(&hooks);
    return failures > 0;
}

bool program_has_resume_hooks(void)
{
    return access(RESUME_HOOKS, F_OK) == 0;
}

static int exit_with(bool succeeded)
{
    return succeeded && fflush(stdout) == 0 ? 0 : errno;
}

int program_run(Program program, char **arguments)
{
    switch (program) {
    case PROGRAM_ARGV:
        return run_argv(arguments);
    case PROGRAM_SHELL:
        return run_shell(arguments[0]);
    case PROGRAM_RESUME_HOOKS:
        return run_resume_hooks();
    case PROGRAM_READ_FILE:
        return exit_with(files_read(arguments[0], arguments[1]));
    case PROGRAM_WRITE_FILE:
        return exit_with(files_write(arguments[0], arguments[1]));
    case PROGRAM_STAT:
        return exit_with(files_stat(arguments[0], arguments[1]));
    case PROGRAM_LIST:
        return exit_with(files_list(arguments[0], arguments[1]));
    case PROGRAM_MAKE_DIRECTORY:
        return exit_with(files_make_directory(arguments[0], arguments[1]));
    case PROGRAM_REMOVE:
        return exit_with(files_remove(arguments[0], arguments[1]));
    case PROGRAM_INDEX:
        return exit_with(export_index(arguments));
    case PROGRAM_EXPORT:
        return exit_with(export_tree(arguments));
    case PROGRAM_IMPORT:
        return exit_with(import_tree());
    case PROGRAM_WATCH_READS:
        return exit_with(prune_watch_reads());
    case PROGRAM_LIST_UNREAD:
        return exit_with(prune_list_unread(arguments[0], arguments + 1));
    case PROGRAM_PRUNE:
        return exit_with(prune_remove());
    case PROGRAM_CONNECT:
        return exit_with(ports_connect(arguments[0]));
    default:
        return PROGRAM_UNKNOWN;
    }
}
