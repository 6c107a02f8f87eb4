#pragma once

#include "cli/commands.h"

/* Lists the commands whose names begin with `words`, which may be empty. */
void help_print_commands(const char *words);
void help_print_usage(const Subcommand *command);
