/* The FileEntries of guest/protocol.h, on the host. The guest that sends them is hostile. */
#pragma once

#include "daemon/util/bytes.h"
#include "guest/protocol.h"

#include <limits.h>

typedef struct {
    FileEntry header; /* a name of no bytes follows the last entry */
    char name[PATH_MAX];
    char target[PATH_MAX];
} Entry;

bool entry_read(const Source *guest, Entry *entry, GError **error);
bool entry_read_bytes(const Source *guest, void *data, size_t size, GError **error);

/* Both texts are shorter than PATH_MAX. */
void entry_append(GString *output, FileEntry header, const char *name, const char *target);

/* A file's bytes. A chunk of none ends the file. */
void entry_append_chunk(GString *output, FileChunk chunk, const void *data);

/* Writes and empties `batch`, if it has at least `least` bytes. */
bool entry_send(const Sink *guest, GString *batch, size_t least, GError **error);

/* Writes `path` to `clean` as a relative path without . or extra slashes; empty for the root. */
bool entry_clean_path(const char *path, char clean[PATH_MAX], GError **error);

/* The files that make a machine itself, which no archive carries. */
extern const char *const identity_paths[];
