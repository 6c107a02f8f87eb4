#pragma once

#include "daemon/util/error.h"
#include "daemon/util/io.h"

#include <sys/types.h>

/* open(2) with O_CLOEXEC, creating with mode 0600. Gives -1 on failure. */
int file_open(const char *path, int flags, GError **error);
bool file_sync(int fd, const char *path, GError **error);
GBytes *file_map(const char *path, GError **error);

/* A number that changes when the file is changed or replaced; 0 if there is none. */
uint64_t file_stamp(const char *path);

/* Replaces `path` in one step, durably. */
bool file_replace(const char *path, const void *data, size_t size, mode_t mode, GError **error);

/* Creates `path` and its parents, and gives it `mode`. Refuses one that another user owns. */
bool directory_ensure(const char *path, mode_t mode, GError **error);
bool directory_sync(const char *path, GError **error);

/* The names in a directory; none if it does not exist. */
GStrv directory_list(const char *path, GError **error);

/* Removes a file or a tree, following no links. A missing one is fine. */
void tree_remove(const char *path);

uint64_t filesystem_free_bytes(const char *path);

/* The number after `key` in a /proc file of "Key: 123 kB" lines, in bytes; 0 if absent. */
uint64_t proc_read_bytes(const char *path, const char *key);
