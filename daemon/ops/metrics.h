/* Counts since the daemon started, and the state of the host, in Prometheus's text format. */
#pragma once

#include "daemon/ops/ops.h"

/* Both texts must be constants. */
void metrics_count(const char *action, const char *outcome, GTimeSpan duration);
void metrics_count_pause(GTimeSpan pause);

char *metrics_render(Service *service, GError **error);
