/* Named places where a test can make the daemon fail or die.
 *
 * The fault file holds "COUNT ACTION", where ACTION is kill, eio or enospc. Each point passed
 * counts it down; the one that reaches zero removes the file and acts. A test raises COUNT until
 * an operation ends with the file still there.
 *
 * Collection runs at times of its own, so its points count apart: only if " collect" follows. */
#pragma once

#include "daemon/util/error.h"

/* Before any thread starts. Without it, fault points do nothing. */
void fault_watch(const char *path);

bool fault_point(const char *name, GError **error);
