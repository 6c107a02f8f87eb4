#pragma once

#include "cli/attach.h"
#include "cli/invocation.h"

typedef bool Runner(Client *client, const Attachment *attachment, int *exit_code, GError **error);

/* Has `runner` run the command that the operands give, in the sandbox that they name. */
bool run_with(Runner *runner, Invocation *call, bool on_terminal, GError **error);

/* Whether a person is there to use a shell, and no program is waiting for our output. */
bool shell_is_wanted(const Invocation *call);

/* Checks --mount before any work is done. `*directory` is NULL if it was not given. */
bool shell_check_mount(const Invocation *call, char **directory, GError **error);

/* Attaches a login shell, with `directory` mounted. See mount_attach. */
bool shell_open(Invocation *call, const char *sandbox_id, const char *directory, bool is_optional,
                GError **error);
