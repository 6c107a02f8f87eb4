#include "daemon/vm/spans.h"

/* Copying more than this costs more than the mappings that it saves. */
#define MAX_PATCHED_PAGES 8

/* The index of the extent in which `span` goes on after a short stretch, or 0. */
static guint find_sequel(const GArray *extents, guint next, const Extent *span)
{
    uint64_t limit = span->page + span->count + MAX_PATCHED_PAGES;
    for (; span->ref && next < extents->len; next++) {
        const Extent *extent = &g_array_index(extents, Extent, next);
        if (extent->page > limit)
            break;
        if (extent->ref == span->ref + (extent->page - span->page))
            return next;
    }
    return 0;
}

void spans_join(const GArray *extents, GArray *spans, GArray *patches)
{
    for (guint next = 0; next < extents->len;) {
        Extent span = g_array_index(extents, Extent, next++);
        for (guint found; (found = find_sequel(extents, next, &span)); next = found + 1) {
            const Extent *sequel = &g_array_index(extents, Extent, found);
            g_array_append_vals(patches, &g_array_index(extents, Extent, next), found - next);
            span.count = sequel->page + sequel->count - span.page;
        }
        g_array_append_val(spans, span);
    }
}
