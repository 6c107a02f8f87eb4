/* A diff is worked out whole for its first page and kept for the others, so that all pages show the
 * same two instants. A cursor is the name under which it is kept, and a position in it. */
#include "daemon/ops/inside.h"
#include "daemon/ops/internal.h"
#include "daemon/ops/pair.h"
#include "daemon/util/random.h"

#define KEEP_DIFF_FOR (5 * G_TIME_SPAN_MINUTE)
#define MAX_KEPT_BYTES (2 * MAX_CHANGES_BYTES)

/* Counted for each diff, which bounds their number and so the checkpoints that they hold. */
#define LEAST_KEPT_BYTES (8 * MIB)

/* A page ends early once its patches have taken this much. */
#define PAGE_PATCH_BYTES (8 * MIB)
#define PAGE_PATCH_TIME (20 * G_TIME_SPAN_SECOND)

#define NAME_LENGTH 16

struct Diff {
    char *name;
    char *question;
    char *sandbox_id;
    Checkpoint *checkpoints[SIDE_COUNT];
    GPtrArray *changes;
    GPtrArray *processes[SIDE_COUNT];
    GPtrArray *own_processes[SIDE_COUNT]; /* those that the other side lacks */
};

static void diff_clear(gpointer data)
{
    Diff *diff = data;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        checkpoint_release(diff->checkpoints[side]);
        g_ptr_array_unref(diff->own_processes[side]);
        g_ptr_array_unref(diff->processes[side]);
    }
    g_ptr_array_unref(diff->changes);
    g_free(diff->sandbox_id);
    g_free(diff->question);
    g_free(diff->name);
}

Keeper *diffs_keeper(Db *db)
{
    return keeper_new(db, KEEP_DIFF_FOR, MAX_KEPT_BYTES, diff_clear);
}

void diff_page_free(DiffPage *page)
{
    if (page->diff)
        g_atomic_rc_box_release_full(page->diff, diff_clear);
    g_clear_pointer(&page->patches, g_array_unref);
    g_free(page->next_cursor);
    g_free(page);
}

static Diff *work_out(const Pair *pair, const char *question, const char *path, GError **error)
{
    g_autofree char *resolved = pair_resolve(pair, path, error);
    GPtrArray *changes = resolved ? pair_compare(pair, resolved, false, error) : NULL;
    if (!changes)
        return NULL;

    Diff *diff = g_atomic_rc_box_new0(Diff);
    diff->name = random_name("", NAME_LENGTH);
    diff->question = g_strdup(question);
    diff->sandbox_id = g_strdup(inspection_subject(pair->forks[SIDE_BEFORE])->sandbox->id);
    diff->changes = changes;
    for (Side side = 0; side < SIDE_COUNT; side++) {
        diff->checkpoints[side] = checkpoint_ref(inspection_subject(pair->forks[side])->checkpoint);
        diff->processes[side] = g_ptr_array_ref(pair->processes[side]);
        diff->own_processes[side] =
            compare_processes(pair->processes[side], pair->processes[!side]);
    }
    return diff;
}

static size_t weigh(const Diff *diff)
{
    size_t bytes = LEAST_KEPT_BYTES;
    for (guint i = 0; i < diff->changes->len; i++)
        bytes += change_bytes(diff->changes->pdata[i]);
    for (Side side = 0; side < SIDE_COUNT; side++)
        bytes += (size_t)diff->processes[side]->len * MAX_COMMAND_LINE;
    return bytes;
}

static bool follow_cursor(Service *service, const char *cursor, const char *question,
                          DiffPage *page, guint64 *first, GError **error)
{
    g_auto(GStrv) fields = g_strsplit(cursor, "-", 2);
    if (g_strv_length(fields) != 2 ||
        !g_ascii_string_to_unsigned(fields[1], 10, 1, G_MAXUINT, first, NULL))
        return fail(error, ERROR_INVALID_REQUEST, "cursor must be a diff's next_cursor");
    if (!(page->diff = keeper_get(service->kept_diffs, fields[0])))
        return fail(error, ERROR_INVALID_REQUEST, "cursor has expired; start at the first page");
    return (g_str_equal(page->diff->question, question) && *first < page->diff->changes->len) ||
           fail(error, ERROR_INVALID_REQUEST, "cursor is that of another snapshot, to or path");
}

static void clear_patch(gpointer patch)
{
    g_free(((Patch *)patch)->text);
}

/* `*pair` is opened if it is NULL and needed. May shorten the page. */
static bool add_patches(Service *service, DiffPage *page, Pair **pair, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + PAGE_PATCH_TIME;
    page->patches = g_array_new(FALSE, FALSE, sizeof(Patch));
    g_array_set_clear_func(page->patches, clear_patch);

    for (size_t bytes = 0; page->patches->len < page->count;) {
        const Change *change = page->changes[page->patches->len];
        if (!*pair && patch_needs_contents(change) &&
            !(*pair = pair_reopen(service, page->diff->sandbox_id, page->diff->checkpoints, error)))
            return false;

        Patch patch;
        if (!patch_make(*pair ? (*pair)->inspectors : NULL, change, &patch, error))
            return false;
        g_array_append_val(page->patches, patch);
        bytes += patch.text ? strlen(patch.text) : 0;
        if (bytes >= PAGE_PATCH_BYTES || g_get_monotonic_time() >= deadline)
            page->count = page->patches->len;
    }
    return true;
}

DiffPage *snapshot_diff(Service *service, const Caller *caller, const char *id,
                        const DiffOptions *options, GError **error)
{
    /* A kept diff is no proof that this caller may see the snapshots. */
    g_autoptr(Snapshot) from = db_snapshot_get(service->db, caller, id, error);
    g_autoptr(Snapshot) to =
        from && options->to ? db_snapshot_get(service->db, caller, options->to, error) : NULL;
    if (!from || (options->to && !to))
        return NULL;

    g_autofree char *question =
        g_strjoin(" ", id, options->to ? options->to : "", options->path, NULL);
    g_autoptr(DiffPage) page = g_new0(DiffPage, 1);
    g_autoptr(Pair) pair = NULL;
    guint64 first = 0;
    if (options->cursor ? !follow_cursor(service, options->cursor, question, page, &first, error)
                        : !(pair = pair_open(service, caller, from, options->to, error)) ||
                              !(page->diff = work_out(pair, question, options->path, error)))
        return NULL;

    Diff *diff = page->diff;
    page->count = MIN(options->limit, diff->changes->len - (guint)first);
    page->changes = page->count ? (Change **)diff->changes->pdata + first : NULL;
    page->started = diff->own_processes[SIDE_AFTER];
    page->ended = diff->own_processes[SIDE_BEFORE];
    if (options->has_patches && !add_patches(service, page, &pair, error))
        return NULL;

    if (first + page->count < diff->changes->len)
        page->next_cursor = g_strdup_printf("%s-%u", diff->name, (guint)first + page->count);
    if (page->next_cursor && !options->cursor)
        keeper_put(service->kept_diffs, diff->name, diff, weigh(diff),
                   (const char *[]){ id, options->to, NULL });
    return g_steal_pointer(&page);
}
