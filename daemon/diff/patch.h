/* Unified patches, which GNU diff makes. */
#pragma once

#include "daemon/diff/compare.h"
#include "daemon/util/io.h"

#define MAX_PATCHED_FILE_BYTES MIB

typedef struct {
    enum {
        PATCH_NONE, /* the change is not one of contents */
        PATCH_MADE,
        PATCH_BINARY,
        PATCH_TOO_LARGE,
    } kind;
    char *text;
} Patch;

/* Whether making its patch needs the inspectors. If not, they may be NULL. */
bool patch_needs_contents(const Change *change);

/* The caller frees the text. */
bool patch_make(const Inspector inspectors[SIDE_COUNT], const Change *change, Patch *patch,
                GError **error);
