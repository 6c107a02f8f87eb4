/* The programs that find and remove the files that a command does not read. They give false with
 * errno set. */
#pragma once

#include <stdbool.h>

bool prune_watch_reads(void);
bool prune_list_unread(const char *directory, char **kept_names);
bool prune_remove(void);
