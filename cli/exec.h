#pragma once

#include "cli/invocation.h"

/* Whether a person is there to use a shell, and no program is waiting for our output. */
bool shell_is_wanted(const Invocation *call);

/* Checks --mount before any work is done. `*directory` is NULL if it was not given. */
bool shell_check_mount(const Invocation *call, char **directory, GError **error);

/* Attaches a login shell, with `directory` mounted. See mount_attach. */
bool shell_open(Invocation *call, const char *sandbox_id, const char *directory, bool is_optional,
                GError **error);
