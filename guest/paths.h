/* What the agent's programs do to whole paths. All fail with errno set. */
#pragma once

#include <dirent.h>
#include <ftw.h>
#include <stdbool.h>

/* Like mkdir -p. `path` is changed meanwhile. */
bool path_make_directories(char *path);

/* As nftw(3), children first. Both follow no links, and enter no other filesystem. */
typedef int (*PathVisitor)(const char *path, const struct stat *status, int kind,
                           struct FTW *place);
bool path_walk(const char *path, PathVisitor visit);
bool path_remove_tree(const char *path);

/* As scandir(3), without . and .., in the byte order of the names. */
int path_list(int directory, struct dirent ***entries);
