/* The programs that find and remove the files that a command does not read. They give false with
 * errno set. */
#pragma once

#include <stdbool.h>

bool usage_watch(void);
bool usage_list(const char *directory, char **kept_names);
bool usage_prune(void);
