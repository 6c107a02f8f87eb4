/* A long run of RAM is cut into short ones by each page that a later capture stored elsewhere.
 * Mapping the run whole, and copying those pages over it, takes fewer mappings and shares more. */
#pragma once

#include "daemon/store/page.h"

/* `extents` follow each other without a gap. Placing all `spans` and then all `patches` gives the
 * same pages. All three are GArrays of Extent. */
void spans_join(const GArray *extents, GArray *spans, GArray *patches);
