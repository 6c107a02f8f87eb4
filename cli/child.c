#include "cli/child.h"

#include "daemon/util/io.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void set_apart(gpointer unused)
{
    setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

bool child_start(Child *child, const Launch *launch, GError **error)
{
    bool reports_output = launch->output < 0;
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                        (reports_output ? G_SPAWN_STDERR_TO_DEV_NULL : 0);
    g_autoptr(GError) failure = NULL;
    return g_spawn_async_with_pipes_and_fds(
               NULL, launch->arguments, launch->environment, flags, set_apart, NULL, launch->input,
               launch->output, -1, launch->extra, &(int){ CHILD_EXTRA_FD }, launch->extra != NULL,
               &child->pid, NULL, reports_output ? &child->report : NULL,
               reports_output ? NULL : &child->report, &failure) ||
           fail(error, ERROR_INTERNAL, "cannot run %s: %s", launch->arguments[0],
                failure->code == G_SPAWN_ERROR_NOENT ? "it is not on PATH" : failure->message);
}

bool child_start_tar(Child *child, const char *const *arguments, int input, int output,
                     GError **error)
{
    g_auto(GStrv) environment = g_environ_unsetenv(g_get_environ(), "TAR_OPTIONS");
    return child_start(child, &(Launch){ arguments, (const char **)environment, input, output },
                       error);
}

GString *child_listen(const Child *child, const char *last_words, size_t limit, int patience_s)
{
    GString *text = g_string_new(NULL);
    gint64 deadline = g_get_monotonic_time() + patience_s * G_TIME_SPAN_SECOND;
    while (text->len <= limit && !(last_words && g_str_has_suffix(text->str, last_words))) {
        char data[4 * KIB];
        int left_ms = patience_s ? (int)MAX((deadline - g_get_monotonic_time()) / 1000, 0) : -1;
        ssize_t size = poll(&(struct pollfd){ child->report, POLLIN }, 1, left_ms) > 0
                           ? read(child->report, data, sizeof data)
                           : 0;
        if (size <= 0)
            break;
        g_string_append_len(text, data, size);
    }
    return text;
}

bool child_wait(Child *child)
{
    int status = -1;
    waitpid(child->pid, &status, 0);
    close(child->report);
    child->pid = 0;
    return status == 0;
}

void child_end(Child *child)
{
    if (!child->pid)
        return;
    kill(child->pid, SIGKILL);
    child_wait(child);
}
