/* FileEntries on the standard streams. */
#pragma once

#include "guest/protocol.h"

#include <limits.h>
#include <stdbool.h>
#include <sys/stat.h>

typedef struct {
    FileEntry header;
    char name[PATH_MAX];
    char target[PATH_MAX];
} Entry;

FileEntry entry_describe(const struct stat *status);

/* Goes by inode and change time. Unlike size and modification time, no ordinary program can put
 * those back. */
bool entry_is_unchanged(const FileEntry *earlier, const struct stat *now);

/* Shows it as `name`. A link's target is read from `path` under `directory`. */
void entry_print(FileEntry entry, const char *name, int directory, const char *path);

/* Gives false at the end of the input. */
bool entry_scan(Entry *entry);

/* Tells the daemon which path the program is about to fail for. Gives false, and keeps errno. */
bool entry_blame(const char *path);
