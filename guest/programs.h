/* What a child of the agent turns into. */
#pragma once

#include "guest/protocol.h"

#include <stdbool.h>

/* Runs with the standard streams, directory and environment in place. Gives an exit code, unless
 * it executes something else. */
int program_run(Program program, char **arguments);

bool program_has_resume_hooks(void);
