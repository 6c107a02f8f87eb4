/* The two directions of cp. A source that is a link is followed; links below it are copied. */
#pragma once

#include "cli/client.h"

typedef struct {
    Client *client;
    const char *sandbox_id;
} Guest;

/* `sources` ends with NULL. With several, `destination` must be a directory. */
bool copy_in(const Guest *guest, char *const *sources, const char *destination, GError **error);
bool copy_out(const Guest *guest, char *const *sources, const char *destination, GError **error);

/* A call to a file route about `path`. The request's own path is what follows "/files", up to
 * where a parameter can be added. */
json_t *guest_send(const Guest *guest, Request request, const char *path, GError **error);

/* Describes what `path` leads to. */
json_t *guest_stat(const Guest *guest, const char *path, GError **error);
bool entry_is(const json_t *entry, const char *type);

/* What `source` is called once in a directory: "." if it stands for its contents, as .. does. */
char *copy_name(const char *source);

void copy_note_skipped(const char *path);
