/* Named places where a test can make the daemon fail or die.
 *
 * The fault file holds "COUNT ACTION", where ACTION is kill, eio or enospc. Each point passed
 * counts it down; the one that reaches zero removes the file and acts. A test raises COUNT until
 * an operation ends with the file still there.
 *
 * Some work runs at times of its own. Its points count apart: only if its name follows ACTION. */
#pragma once

#include "daemon/util/error.h"

/* Before any thread starts. Without it, fault points do nothing. */
void fault_watch(const char *path);

/* Names the calling thread's work from now on, or with NULL makes it ordinary. */
void fault_count_apart(const char *work);

bool fault_point(const char *name, GError **error);
