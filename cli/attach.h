/* Runs a command in a sandbox, joined to this program's standard streams and signals. */
#pragma once

#include "cli/client.h"

#define EXIT_SIGNALLED 128

/* The daemon ended the command, as it does for a restore or a stop. */
#define ERROR_CUT_SHORT ERROR_INVALID_STATE

typedef struct {
    const char *sandbox_id;
    char *const *arguments; /* none for a login shell */
    guint n_arguments;
    const char *directory; /* may be NULL */
    const json_t *environment;
    bool on_terminal; /* stdin is raw meanwhile, and a signal hangs up */
} Attachment;

/* `*exit_code` is the command's, or 128 plus the signal that ended it. Once the command
 * has started, signals are held. */
bool attach_run(Client *client, const Attachment *attachment, int *exit_code, GError **error);
