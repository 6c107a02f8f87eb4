/* The host side of guest/inspector/protocol.h. An inspector is as hostile as its guest. */
#pragma once

#include "daemon/archive/entries.h"
#include "guest/inspector/protocol.h"

/* So many requests always fit a stream's window, and can be sent before any answer is read. */
#define INSPECTOR_BATCH 256

typedef struct {
    Source answers;
    Sink requests;
} Inspector;

/* What one side has at a path. The mode is 0 if it has nothing. */
typedef struct {
    FileEntry entry;
    Traits traits;
    char *target; /* of a link, or NULL */
} Version;

typedef struct {
    uint32_t pid;
    uint64_t start_time;
    char command[];
} Process;

/* Reads what an inspector says first. The caller frees `*processes`, which is in the order of
 * process_compare. */
bool inspector_greet(const Inspector *inspector, GPtrArray **processes, bool *was_frozen,
                     GError **error);
gint process_compare(gconstpointer a, gconstpointer b);

/* Adds a request to a batch. All answers to one batch must be read before the next is sent. */
void inspector_ask(GString *batch, Request request, const void *body);
bool inspector_send(const Inspector *inspector, GString *batch, GError **error);

/* The name is empty after a listing's last entry. The caller frees the target. */
bool inspector_read_version(const Inspector *inspector, char name[PATH_MAX], Version *version,
                            GError **error);

/* Passes on the chunks of a file of `size` bytes, each in one or more pieces. */
typedef bool (*PieceConsumer)(void *context, FileChunk piece, const char *data, GError **error);
bool inspector_read_contents(const Inspector *inspector, uint64_t size, PieceConsumer consume,
                             void *context, GError **error);

/* These ask, and wait for the answer. */
char *inspector_resolve(const Inspector *inspector, const char *path, GError **error);
bool inspector_find(const Inspector *inspector, const char *path, Version *version, GError **error);
GBytes *inspector_fetch(const Inspector *inspector, const FileEntry *file, GError **error);

/* Appends the version's extended attributes, as an ENTRY_ATTRIBUTES carries them. */
bool inspector_fetch_attributes(const Inspector *inspector, const Version *version, GString *output,
                                GError **error);

bool fail_nonsense(GError **error);
