/* The daemon's records and their ids. A field that is absent, or of another type, is "", 0 or
 * false. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

const char *record_text(const json_t *record, const char *field);
json_int_t record_number(const json_t *record, const char *field);
bool record_flag(const json_t *record, const char *field);
bool record_is(const json_t *record, const char *field, const char *text);

/* A guest's name or path, from FIELD_base64 if it is not UTF-8. `*size` counts any NUL in it, and
 * `size` may be NULL. */
char *record_bytes(const json_t *record, const char *field, gsize *size);

/* The first of an array that has this id, or NULL. */
json_t *record_find(const json_t *records, const char *id);

/* The component `id` of a reply from /v1/status, or NULL. */
const json_t *status_component(const json_t *status, const char *id);

/* Whether `text` is an id's prefix and some more. Without the prefix, a mistyped name could pass
 * for the start of some other record's id. */
bool text_starts_id(const char *text, const char *prefix);
bool text_abbreviates_id(const char *text, const char *id, const char *prefix);
