#include "daemon/vm/spans.h"
#include "tests/unit/support/model.h"

#define PAGES 2000

static GArray *extents_new(void)
{
    return g_array_new(FALSE, FALSE, sizeof(Extent));
}

static GArray *extents_of(const PageRef *refs)
{
    GArray *extents = extents_new();
    for (uint64_t page = 0; page < PAGES; page++) {
        Extent *last = page ? &g_array_index(extents, Extent, extents->len - 1) : NULL;
        if (last && extent_continues(last, page, refs[page]))
            last->count++;
        else
            g_array_append_vals(extents, &(Extent){ page, 1, refs[page] }, 1);
    }
    return extents;
}

static void place(PageRef *refs, const Extent *extent)
{
    for (uint64_t i = 0; i < extent->count; i++)
        refs[extent->page + i] = extent->ref ? extent->ref + i : 0;
}

/* Gives the number of spans. */
static guint assert_places_the_same(const PageRef *refs)
{
    g_autoptr(GArray) extents = extents_of(refs);
    g_autoptr(GArray) spans = extents_new();
    g_autoptr(GArray) patches = extents_new();
    spans_join(extents, spans, patches);

    PageRef placed[PAGES];
    memset(placed, 0xff, sizeof placed);
    for (guint i = 0; i < spans->len; i++)
        place(placed, &g_array_index(spans, Extent, i));
    for (guint i = 0; i < patches->len; i++)
        place(placed, &g_array_index(patches, Extent, i));
    g_assert_cmpmem(placed, sizeof placed, refs, sizeof placed);
    return spans->len;
}

static void any_history_places_the_same(void)
{
    PageRef refs[PAGES] = { 0 };
    for (PackId pack = 1; pack < 500; pack++) {
        uint64_t count = 1 + random_below(random_below(20) ? 12 : PAGES / 2);
        PageRef ref = random_below(4) ? page_ref(pack, (uint32_t)random_below(50)) : 0;
        place(refs, &(Extent){ random_below(PAGES - count + 1), count, ref });
        assert_places_the_same(refs);
    }
}

static void only_long_stretches_cut_a_run(void)
{
    PageRef refs[PAGES];
    place(refs, &(Extent){ 0, PAGES, page_ref(1, 0) });
    for (uint32_t i = 1; i < PAGES / 5 - 1; i++)
        place(refs, &(Extent){ i * UINT64_C(5), 2, i % 2 ? page_ref(2, i) : 0 });
    g_assert_cmpuint(assert_places_the_same(refs), ==, 1);

    place(refs, &(Extent){ 1000, 102, page_ref(3, 0) });
    g_assert_cmpuint(assert_places_the_same(refs), ==, 3);
}

RUN_TESTS(TEST(any_history_places_the_same), TEST(only_long_stretches_cut_a_run))
