/* What the agent's programs do to whole paths. All fail with errno set. */
#pragma once

#include <dirent.h>
#include <stdbool.h>

/* Like mkdir -p. `path` is changed meanwhile. */
bool path_make_directories(char *path);

/* Follows no links, and enters no other filesystem. */
bool path_remove_tree(const char *path);

/* As scandir(3), without . and .., in the byte order of the names. */
int path_list(int directory, struct dirent ***entries);
