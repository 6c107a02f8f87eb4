/* Turns the blocks in which two disks may differ into the files that may differ.
 *
 * A file is a suspect if its inode or any of its blocks lies in such a block, and so is every
 * directory above it. A file that is a suspect on neither disk is the same bytes in the same place
 * on both, whatever any time stamp says. Failures set errno. */
#pragma once

#include "guest/inspector/protocol.h"

#include <stdbool.h>
#include <stddef.h>

/* Keeps `runs`. */
bool survey_run(const BlockRun *runs, size_t count);

bool survey_suspects(uint32_t inode);

/* The first part of [first, end) that was surveyed. It is empty if there is none. */
BlockRun survey_overlap(uint64_t first, uint64_t end);

static inline bool survey_touches(uint64_t first, uint64_t count)
{
    BlockRun overlap = survey_overlap(first, first + count);
    return overlap.first < overlap.end;
}
