/* A snapshot's labels, pin and expiry. */
#pragma once

#include "cli/invocation.h"

/* Sets those that the options name. Other labels of `snapshot`, which may be NULL, stay. */
bool body_set_tags(json_t *body, const Invocation *call, const json_t *snapshot, GError **error);

/* The notes are its damage, pin, expiry and state in the bucket, in ASCII. */
char *tags_describe_notes(const json_t *snapshot);
char *tags_describe_labels(const json_t *snapshot);
