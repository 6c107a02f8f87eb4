#include "daemon/util/fault.h"

#include <errno.h>
#include <signal.h>
#include <unistd.h>

static const char *fault_file;
static _Thread_local const char *own_work;

void fault_watch(const char *path)
{
    fault_file = path;
}

void fault_count_apart(const char *work)
{
    own_work = work;
}

bool fault_point(const char *name, GError **error)
{
    if (!fault_file)
        return true;

    static GMutex mutex;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&mutex);
    g_autofree char *order = NULL;
    if (!g_file_get_contents(fault_file, &order, NULL, NULL))
        return true;

    char *action;
    guint64 count = g_ascii_strtoull(order, &action, 10);
    g_strstrip(action);
    const char *space = strchr(action, ' ');
    if (g_strcmp0(own_work, space ? space + 1 : NULL) != 0)
        return true;
    if (count > 1) {
        g_autofree char *next = g_strdup_printf("%" G_GUINT64_FORMAT " %s", count - 1, action);
        return g_file_set_contents(fault_file, next, -1, error);
    }

    unlink(fault_file);
    g_message("fault at %s: %s", name, action);
    if (g_str_has_prefix(action, "kill"))
        kill(getpid(), SIGKILL);
    errno = g_str_has_prefix(action, "enospc") ? ENOSPC : EIO;
    return fail_errno(error, "fault at %s", name);
}
