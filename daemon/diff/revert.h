/* Turns Changes into the input with which PROGRAM_IMPORT undoes them. */
#pragma once

#include "daemon/diff/compare.h"

typedef struct {
    uint64_t restored;
    uint64_t removed;
} RevertCounts;

/* `changes` are those at and under `path`, times included. The earlier side's files may hold
 * `max_bytes` of data. Sends all but the commit. */
bool revert_send(const Inspector inspectors[SIDE_COUNT], const char *path, const GPtrArray *changes,
                 uint64_t max_bytes, const Sink *importer, RevertCounts *counts, GError **error);

bool revert_commit(const Sink *importer, GError **error);
