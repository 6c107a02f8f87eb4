#pragma once

#include "cli/invocation.h"

/* Makes a new sandbox of the archive at `path`, and attaches. `directory` is that of --mount, or
 * NULL. A sandbox that the archive does not get into is deleted again. */
bool unpack_archive(Invocation *call, const char *path, const char *directory, GError **error);
