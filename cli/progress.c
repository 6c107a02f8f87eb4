#include "cli/progress.h"

#include "cli/output.h"

#include <unistd.h>

#define QUIET_TIME (900 * G_TIME_SPAN_MILLISECOND)
#define INTERVAL (250 * G_TIME_SPAN_MILLISECOND)

static gint64 began;
static gint64 next_due;

bool progress_is_due(void)
{
    gint64 now = g_get_monotonic_time();
    if (!began) {
        began = now;
        next_due = now + QUIET_TIME;
    }
    if (now < next_due)
        return false;
    next_due = now + INTERVAL;
    return true;
}

void progress_show(const char *doing, const char *detail)
{
    g_autofree char *text =
        g_strdup_printf("[%.0f s] %s%s%s", (double)(g_get_monotonic_time() - began) / 1e6, doing,
                        *detail ? ": " : "", detail);
    output_transient(text);
}

void progress_show_stage(const char *doing, const char *stage)
{
    static char logged[256];
    if (isatty(STDERR_FILENO)) {
        progress_show(doing, stage);
    } else if (*stage && strncmp(stage, logged, sizeof logged - 1) != 0) {
        g_strlcpy(logged, stage, sizeof logged);
        output_notice("%s", stage);
    }
}
