/* Changes the live filesystem by renames alone, which need no space and can all be taken back.
 * What they displace ends up where the new files came from. Failures set errno. */
#pragma once

#include <stdbool.h>

/* Moves `path`, if it exists, into the directory `bin`. */
bool merge_remove(const char *path, const char *bin);

/* Lays the directory `staged` over the working directory. A link to a directory stays a link, and
 * a file never replaces a directory. */
bool merge_tree(const char *staged);

/* Keeps errno. */
void merge_undo(void);
