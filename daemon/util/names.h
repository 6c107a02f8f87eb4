/* The rules for names that users choose. */
#pragma once

#include "daemon/util/error.h"

#include <jansson.h>

/* Byte by byte, so the text need not be UTF-8. `$` is its very end. */
bool text_matches(const char *text, const char *pattern);

/* For a sandbox or a workspace. */
bool short_name_check(const char *name, const char *field, GError **error);

/* Gives the name in NFC, the form in which names are kept and compared. */
char *snapshot_name_normalize(const char *name, GError **error);

/* A label such as a branch: printable, and at most `max_characters` long. */
bool label_check(const char *label, const char *field, long max_characters, GError **error);

/* A snapshot's labels. */
bool labels_check(json_t *labels, GError **error);

/* Each, if there are any, must be one part of a path. */
bool file_names_check(char *const *names, const char *field, GError **error);

bool path_check(const char *path, GError **error);
