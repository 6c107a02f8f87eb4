#include "guest/programs.h"
#include "guest/files.h"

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
    execv("/bin/bash", arguments);
    execvp("bash", arguments);
    arguments[0] = "/bin/sh";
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

static int run_file_program(bool (*program)(char *path, const char *option), char **arguments)
{
    return program(arguments[0], arguments[1]) && fflush(stdout) == 0 ? 0 : errno;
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
        return run_file_program(files_read, arguments);
    case PROGRAM_WRITE_FILE:
        return run_file_program(files_write, arguments);
    case PROGRAM_STAT:
        return run_file_program(files_stat, arguments);
    case PROGRAM_LIST:
        return run_file_program(files_list, arguments);
    case PROGRAM_MAKE_DIRECTORY:
        return run_file_program(files_make_directory, arguments);
    case PROGRAM_REMOVE:
        return run_file_program(files_remove, arguments);
    default:
        return EXIT_NOT_FOUND;
    }
}
