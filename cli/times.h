/* Durations and times as people write them. */
#pragma once

#include "daemon/util/error.h"

/* From such as 90s, 2h or 1d12h. Gives 0 for anything else. */
gint64 duration_parse(const char *text);
char *duration_format(gint64 seconds);

/* From a duration, a date, or an ISO 8601 time, to RFC 3339. Without a zone it is local time.
 * Gives NULL for anything else. */
char *deadline_parse(const char *text);
