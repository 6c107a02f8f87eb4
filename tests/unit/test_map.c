#include "daemon/store/map.h"
#include "daemon/util/bitmap.h"
#include "tests/unit/support/model.h"

#define ROUNDS 30
#define DEPTH 4
#define DATA_PACKS 3
#define MAX_NODES 1024

/* Straddles a boundary between nodes at every level. */
#define MIDDLE ((UINT64_C(1) << 27) - MODEL_PAGES / 2)

/* Keeps nodes in memory, and models MODEL_PAGES of one map from `origin` on. */
typedef struct {
    PageSource source;
    PackId node_pack;
    uint32_t n_nodes;
    guint reads;
    char nodes[MAX_NODES][PAGE_BYTES];

    uint64_t origin;
    Map *map;
    PageRef root;
    PageRef model[MODEL_PAGES];
} Bench;

static bool read_node(PageSource *source, PageRef first, size_t count, void *pages, GError **error)
{
    Bench *bench = (Bench *)source;
    bench->reads++;
    if (ref_slot(first) >= bench->n_nodes)
        return fail(error, ERROR_INTERNAL, "no such node");
    memcpy(pages, bench->nodes[ref_slot(first)], count * PAGE_BYTES);
    return true;
}

static PageRef store_node(void *context, const void *node, GError **error)
{
    Bench *bench = context;
    g_assert_cmpuint(bench->n_nodes, <, MAX_NODES);
    memcpy(bench->nodes[bench->n_nodes], node, PAGE_BYTES);
    return page_ref(bench->node_pack, bench->n_nodes++);
}

static Bench *bench_new(uint64_t origin)
{
    Bench *bench = g_new0(Bench, 1);
    bench->source.read = read_node;
    bench->node_pack = DATA_PACKS + 1;
    bench->origin = origin;
    bench->map = map_open(&bench->source, 0);
    return bench;
}

static void bench_free(Bench *bench)
{
    map_free(bench->map);
    g_free(bench);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Bench, bench_free)

static void set(Bench *bench, Extent extent)
{
    for (uint64_t i = 0; i < extent.count; i++)
        bench->model[extent.page + i] = extent.ref ? extent.ref + i : 0;
    extent.page += bench->origin;
    MUST(map_set(bench->map, &extent, &no_error));
}

/* Slots follow page numbers, so that neighbouring edits sometimes join. */
static void edit_at_random(Bench *bench)
{
    for (int i = 0; i < 20; i++) {
        Extent extent = random_range(MODEL_PAGES);
        PackId pack = (PackId)random_below(DATA_PACKS + 1);
        extent.ref = pack ? page_ref(pack, (uint32_t)extent.page) : 0;
        set(bench, extent);
    }
}

static void save(Bench *bench)
{
    MUST(map_save(bench->map, store_node, bench, &bench->root, &no_error));
    bench->node_pack++;
}

static void reopen(Bench *bench)
{
    map_free(bench->map);
    bench->map = map_open(&bench->source, bench->root);
}

static Bench *saved_bench(uint64_t origin)
{
    Bench *bench = bench_new(origin);
    set(bench, (Extent){ 0, MODEL_PAGES, page_ref(1, 0) });
    save(bench);
    reopen(bench);
    return bench;
}

static void assert_longest_extents(Bench *bench)
{
    for (uint64_t page = 0; page < MODEL_PAGES; page++) {
        uint64_t limit = 1 + random_below(MODEL_PAGES - page);
        const PageRef *refs = bench->model + page;
        uint64_t count = 1;
        while (count < limit && refs[count] == (refs[0] ? refs[0] + count : 0))
            count++;

        Extent found;
        Extent expected = { bench->origin + page, count, refs[0] };
        MUST(map_find(bench->map, expected.page, limit, &found, &no_error));
        g_assert_cmpmem(&found, sizeof found, &expected, sizeof expected);
    }
}

static void finds_what_was_set(void)
{
    const uint64_t origins[] = { 0, MIDDLE, MAP_PAGES - MODEL_PAGES };
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(Bench) bench = bench_new(origins[round % G_N_ELEMENTS(origins)]);
        edit_at_random(bench);
        assert_longest_extents(bench);
    }
}

static void finds_what_was_saved(void)
{
    g_autoptr(Bench) bench = bench_new(MIDDLE);
    for (int round = 0; round < ROUNDS; round++) {
        edit_at_random(bench);
        save(bench);
        reopen(bench);
        assert_longest_extents(bench);
    }
}

static void one_edit_saves_one_path(void)
{
    g_autoptr(Bench) bench = saved_bench(MIDDLE);
    uint32_t before = bench->n_nodes;
    set(bench, (Extent){ 0, MODEL_PAGES, page_ref(1, 0) });
    set(bench, (Extent){ 7, 1, page_ref(2, 0) });
    save(bench);
    g_assert_cmpuint(bench->n_nodes - before, ==, DEPTH);
}

static void zeros_take_no_nodes(void)
{
    g_autoptr(Bench) bench = saved_bench(MIDDLE);
    MUST(map_set(bench->map, &(Extent){ 0, MAP_PAGES, 0 }, &no_error));
    save(bench);
    g_assert_cmpuint(bench->root, ==, 0);
}

static void refuses_pages_beyond_its_end(void)
{
    g_autoptr(Bench) bench = bench_new(0);
    GError *error = NULL;
    g_assert_false(map_set(bench->map, &(Extent){ MAP_PAGES, 1, page_ref(1, 0) }, &error));
    assert_failure(&error, "beyond the end");
}

static void an_unreadable_node_is_not_taken_for_zeros(void)
{
    g_autoptr(Bench) bench = saved_bench(0);
    uint32_t n_nodes = bench->n_nodes;
    GError *error = NULL;
    bench->n_nodes = 0;
    g_assert_false(map_find(bench->map, 0, 1, &(Extent){ 0 }, &error));
    assert_failure(&error, "no such node");

    bench->n_nodes = n_nodes;
    assert_longest_extents(bench);
}

static void diff_lists_the_pages_that_differ(void)
{
    g_autoptr(Bench) bench = bench_new(0);
    for (int round = 0; round < ROUNDS; round++) {
        PageRef old_root = bench->root;
        g_autofree PageRef *old = g_memdup2(bench->model, sizeof bench->model);
        edit_at_random(bench);
        save(bench);

        uint64_t pages = 1 + random_below(MODEL_PAGES);
        g_autofree uint64_t *bitmap = g_malloc0(bitmap_bytes(pages));
        MUST(map_diff(&bench->source, old_root, bench->root, bitmap, pages, &no_error));
        for (uint64_t page = 0; page < pages; page++)
            g_assert_cmpint(bitmap_has(bitmap, page), ==, old[page] != bench->model[page]);
    }
}

static void diff_skips_shared_nodes(void)
{
    g_autoptr(Bench) bench = saved_bench(0);
    PageRef old_root = bench->root;
    set(bench, (Extent){ 7, 1, 0 });
    save(bench);

    g_autofree uint64_t *bitmap = g_malloc0(bitmap_bytes(MODEL_PAGES));
    bench->reads = 0;
    MUST(map_diff(&bench->source, old_root, bench->root, bitmap, MODEL_PAGES, &no_error));
    g_assert_cmpuint(bench->reads, ==, 2 * DEPTH);
}

typedef struct {
    MapVisitor visitor;
    PageRef skipped;
    PageRef last_node;
    uint64_t n_data;
    PageRef data[MODEL_PAGES];
    guint slots[DATA_PACKS + ROUNDS + 1]; /* in each pack, nodes included */
} Tally;

static bool is_skipped(MapVisitor *visitor, PageRef node)
{
    return node == ((Tally *)visitor)->skipped;
}

static bool tally_data(MapVisitor *visitor, PageRef first, uint64_t count, GError **error)
{
    Tally *tally = (Tally *)visitor;
    for (uint64_t i = 0; i < count; i++)
        tally->data[tally->n_data++] = first + i;
    tally->slots[ref_pack(first)] += count;
    return true;
}

static void tally_node(MapVisitor *visitor, PageRef node)
{
    Tally *tally = (Tally *)visitor;
    tally->slots[ref_pack(node)]++;
    tally->last_node = node;
}

static Tally walk(Bench *bench, PageRef skipped)
{
    Tally tally = { { is_skipped, tally_data, tally_node }, skipped };
    MUST(map_walk(&bench->source, bench->root, &tally.visitor, &no_error));
    return tally;
}

static void walk_visits_each_slot_and_the_root_last(void)
{
    g_autoptr(Bench) bench = bench_new(MIDDLE);
    for (int round = 0; round < ROUNDS; round++) {
        edit_at_random(bench);
        save(bench);
        Tally tally = walk(bench, 0);
        uint64_t visited = 0;
        for (uint64_t page = 0; page < MODEL_PAGES; page++)
            if (bench->model[page])
                g_assert_cmpuint(tally.data[visited++], ==, bench->model[page]);
        g_assert_cmpuint(visited, ==, tally.n_data);
        g_assert_cmpuint(tally.last_node, ==, bench->root);
    }
}

static void walk_leaves_out_what_is_skipped(void)
{
    g_autoptr(Bench) bench = saved_bench(0);
    PageRef first_leaf = page_ref(ref_pack(bench->root), 0);
    g_assert_cmpuint(walk(bench, first_leaf).n_data, ==,
                     MODEL_PAGES - PAGE_BYTES / sizeof(PageRef));
}

static void usage_adds_up_to_what_a_walk_finds(void)
{
    g_autoptr(Bench) bench = bench_new(MIDDLE);
    g_autoptr(GHashTable) usage = g_hash_table_new(NULL, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        edit_at_random(bench);
        save(bench);
        map_count_usage(bench->map, usage);
        reopen(bench);

        Tally tally = walk(bench, 0);
        for (PackId pack = 0; pack < G_N_ELEMENTS(tally.slots); pack++)
            g_assert_cmpuint(GPOINTER_TO_SIZE(g_hash_table_lookup(usage, GUINT_TO_POINTER(pack))),
                             ==, tally.slots[pack]);
    }
}

static void eviction_moves_nodes_out_of_a_pack(void)
{
    g_autoptr(Bench) bench = saved_bench(MIDDLE);
    PackId evicted = ref_pack(bench->root);
    set(bench, (Extent){ 7, 1, 0 });
    save(bench);
    reopen(bench);

    g_autoptr(GHashTable) packs = g_hash_table_new(NULL, NULL);
    g_hash_table_add(packs, GUINT_TO_POINTER(evicted));
    MUST(map_evict_nodes(bench->map, packs, &no_error));
    save(bench);
    reopen(bench);
    Tally tally = walk(bench, 0);
    g_assert_cmpuint(tally.slots[evicted], ==, 0);
    assert_longest_extents(bench);
}

RUN_TESTS(TEST(finds_what_was_set), TEST(finds_what_was_saved), TEST(one_edit_saves_one_path),
          TEST(zeros_take_no_nodes), TEST(refuses_pages_beyond_its_end),
          TEST(an_unreadable_node_is_not_taken_for_zeros), TEST(diff_lists_the_pages_that_differ),
          TEST(diff_skips_shared_nodes), TEST(walk_visits_each_slot_and_the_root_last),
          TEST(walk_leaves_out_what_is_skipped), TEST(usage_adds_up_to_what_a_walk_finds),
          TEST(eviction_moves_nodes_out_of_a_pack))
