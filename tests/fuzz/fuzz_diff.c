/* Any answers from the two inspectors of a diff, through to its patches and to undoing it. The
 * changes must be in order, each once, and all under the path that was asked for.
 *
 * Input: a byte that makes times count (1) and memory short (2); a section for each side. */
#include "daemon/diff/patch.h"
#include "daemon/diff/revert.h"
#include "tests/fuzz/support/fuzz.h"

void fuzz_set_up(void)
{
}

static gssize read_answers(void *answers, void *data, size_t size, GError **error)
{
    size = MIN(size, ((Input *)answers)->size);
    input_take(answers, data, size);
    return (gssize)size;
}

static bool discard(void *unused, const void *data, size_t size, GError **error)
{
    return true;
}

static bool compare_all_processes(const Inspector inspectors[SIDE_COUNT], GError **error)
{
    bool frozen;
    g_autoptr(GPtrArray) before = NULL;
    g_autoptr(GPtrArray) after = NULL;
    if (!inspector_greet(&inspectors[SIDE_BEFORE], &before, &frozen, error) ||
        !inspector_greet(&inspectors[SIDE_AFTER], &after, &frozen, error))
        return false;

    g_autoptr(GPtrArray) started = compare_processes(after, before);
    g_autoptr(GPtrArray) none = compare_processes(after, after);
    g_assert_true(started->len <= after->len && none->len == 0);
    return true;
}

static void check_changes(const GPtrArray *changes, const char *path)
{
    const char *previous = "";
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = changes->pdata[i];
        g_autofree char *plain = g_canonicalize_filename(change->path, "/");
        g_assert_cmpstr(plain, ==, change->path);
        g_assert_true(g_str_has_prefix(change->path, path));
        g_assert_cmpstr(previous, <, change->path);
        previous = change->path;
    }
}

static bool make_patches(const Inspector inspectors[SIDE_COUNT], const GPtrArray *changes,
                         GError **error)
{
    for (guint i = 0; i < changes->len; i++) {
        Patch patch;
        if (!patch_make(inspectors, changes->pdata[i], &patch, error))
            return false;
        g_assert_true(!patch.text || g_utf8_validate(patch.text, -1, NULL));
        g_free(patch.text);
    }
    return true;
}

static bool diff(const Inspector inspectors[SIDE_COUNT], uint8_t wishes, GError **error)
{
    g_autoptr(GArray) runs = g_array_new(FALSE, FALSE, sizeof(BlockRun));
    g_autofree char *path = compare_all_processes(inspectors, error)
                                ? inspector_resolve(&inspectors[SIDE_BEFORE], "/a/b", error)
                                : NULL;
    if (!path || !compare_survey(inspectors, runs, error))
        return false;

    Scope scope = { path, wishes & 1, wishes & 2 ? KIB : MIB };
    g_autoptr(GPtrArray) changes = compare_files(inspectors, &scope, error);
    if (!changes)
        return false;
    check_changes(changes, path);
    return scope.counts_times ? revert_send(inspectors, path, changes, KIB,
                                            &(Sink){ NULL, discard }, &(RevertCounts){ 0 }, error)
                              : make_patches(inspectors, changes, error);
}

void fuzz_one(Input input)
{
    uint8_t wishes = input_byte(&input);
    Input answers[SIDE_COUNT];
    Inspector inspectors[SIDE_COUNT];
    for (Side side = 0; side < SIDE_COUNT; side++) {
        answers[side] = input_section(&input);
        inspectors[side] = (Inspector){ { &answers[side], read_answers }, { NULL, discard } };
    }

    GError *error = NULL;
    check_outcome(diff(inspectors, wishes, &error), &error);
}
