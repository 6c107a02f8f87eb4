/* Shares work among a few threads. A paused guest leaves its cores free for that. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Gives false with errno set. */
typedef bool (*CrewTask)(const void *context, size_t number);

/* Performs the tasks numbered below `count`, in any order, with at least `per_thread` of them for
 * each thread. Fails as one of them does. */
bool crew_perform(CrewTask task, const void *context, size_t count, size_t per_thread);
