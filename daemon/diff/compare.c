/* Descends both trees at once, a batch of questions at a time, and only where a side has a suspect.
 * Contents are hashed only for files of one size in which nothing else shows a difference. */
#include "daemon/diff/compare.h"

#include "daemon/util/io.h"
#include "daemon/util/random.h"

#include <sys/stat.h>

typedef struct {
    const Inspector *inspectors;
    const Scope *scope;
    GQueue open; /* the Changes that need a question; they may turn out to be none */
    GPtrArray *changes;
    size_t held_bytes;
} Comparison;

bool compare_survey(const Inspector inspectors[SIDE_COUNT], const GArray *runs, GError **error)
{
    Request request = { .kind = REQUEST_SURVEY, .body_size = runs->len * sizeof(BlockRun) };
    random_fill(&request.argument, sizeof request.argument);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        g_autoptr(GString) batch = g_string_new(NULL);
        inspector_ask(batch, request, runs->data);
        if (!inspector_send(&inspectors[side], batch, error))
            return false;
    }

    char done;
    return entry_read_bytes(&inspectors[SIDE_BEFORE].answers, &done, 1, error) &&
           entry_read_bytes(&inspectors[SIDE_AFTER].answers, &done, 1, error);
}

static void change_free(gpointer data)
{
    g_autofree Change *change = data;
    g_free(change->sides[SIDE_BEFORE].target);
    g_free(change->sides[SIDE_AFTER].target);
}

static size_t target_bytes(const Version *version)
{
    return version->target ? strlen(version->target) + 1 : 0;
}

size_t change_bytes(const Change *change)
{
    return sizeof *change + strlen(change->path) + 1 + target_bytes(&change->sides[SIDE_BEFORE]) +
           target_bytes(&change->sides[SIDE_AFTER]);
}

static Change *change_new(Comparison *comparison, const char *directory, const char *name)
{
    Change *change = g_malloc0(sizeof *change + strlen(directory) + strlen(name) + 2);
    char *end = g_stpcpy(change->path, directory);
    g_stpcpy(*name && directory[1] ? g_stpcpy(end, "/") : end, name);
    comparison->held_bytes += change_bytes(change);
    return change;
}

static bool differs_outwardly(const Comparison *comparison, const Change *change)
{
    const Version *before = &change->sides[SIDE_BEFORE];
    const Version *after = &change->sides[SIDE_AFTER];
    const FileEntry *a = &before->entry;
    const FileEntry *b = &after->entry;
    return a->mode != b->mode || a->uid != b->uid || a->gid != b->gid ||
           (!S_ISDIR(a->mode) && a->size != b->size) ||
           before->traits.attributes != after->traits.attributes ||
           g_strcmp0(before->target, after->target) != 0 ||
           (comparison->scope->counts_times &&
            (a->modified != b->modified || a->modified_ns != b->modified_ns));
}

static bool is_untouched(const Change *change)
{
    const Version *before = &change->sides[SIDE_BEFORE];
    const Version *after = &change->sides[SIDE_AFTER];
    return before->entry.inode == after->entry.inode && !before->traits.is_suspect &&
           !after->traits.is_suspect;
}

static bool is_directory(const Change *change, Side side)
{
    return S_ISDIR(change->sides[side].entry.mode);
}

bool change_has_directory(const Change *change)
{
    return is_directory(change, SIDE_BEFORE) || is_directory(change, SIDE_AFTER);
}

static void conclude(Comparison *comparison, Change *change, bool differs)
{
    if (differs) {
        g_ptr_array_add(comparison->changes, change);
    } else {
        comparison->held_bytes -= change_bytes(change);
        change_free(change);
    }
}

static void consider(Comparison *comparison, Change *change)
{
    const FileEntry *before = &change->sides[SIDE_BEFORE].entry;
    bool differs = differs_outwardly(comparison, change);
    if (is_untouched(change) || g_str_equal(change->path, IMPORTS_DIRECTORY))
        conclude(comparison, change, false);
    else if (change_has_directory(change) || (!differs && S_ISREG(before->mode) && before->size))
        g_queue_push_tail(&comparison->open, change);
    else
        conclude(comparison, change, differs);
}

static bool ask(const Comparison *comparison, Side side, guint count, GError **error)
{
    g_autoptr(GString) batch = g_string_new(NULL);
    for (const GList *item = comparison->open.head; count--; item = item->next) {
        const Change *change = item->data;
        const Version *own = &change->sides[side];
        const Version *other = &change->sides[!side];
        Request request = { .kind = change_has_directory(change) ? REQUEST_LIST : REQUEST_DIGEST,
                            .argument = own->entry.inode,
                            .skips_shared =
                                own->traits.layout == other->traits.layout &&
                                is_directory(change, side) == is_directory(change, !side) };
        if (request.kind == REQUEST_DIGEST || is_directory(change, side))
            inspector_ask(batch, request, NULL);
    }
    return inspector_send(&comparison->inspectors[side], batch, error);
}

/* `children` maps names to Changes. Takes the version's target. */
static bool add_child(Comparison *comparison, GHashTable *children, const char *directory,
                      const char *name, Side side, Version *version, GError **error)
{
    Change *child = g_hash_table_lookup(children, name);
    if (strchr(name, '/') || g_str_equal(name, ".") || g_str_equal(name, "..") ||
        (child && child->sides[side].entry.mode)) {
        g_free(version->target);
        return fail_nonsense(error);
    }

    if (!child) {
        child = change_new(comparison, directory, name);
        g_hash_table_insert(children, strrchr(child->path, '/') + 1, child);
    }
    child->sides[side] = *version;
    comparison->held_bytes += target_bytes(version);
    return comparison->held_bytes <= comparison->scope->max_bytes ||
           fail(error, ERROR_TOO_LARGE,
                "the differences under '%s' take over %zu MiB to list; choose a narrower path",
                comparison->scope->path, comparison->scope->max_bytes / MIB);
}

static bool read_listing(Comparison *comparison, const Change *directory, Side side,
                         GHashTable *children, GError **error)
{
    char name[PATH_MAX];
    Version version;
    while (inspector_read_version(&comparison->inspectors[side], name, &version, error)) {
        if (!*name)
            return true;
        if (!add_child(comparison, children, directory->path, name, side, &version, error))
            break;
    }
    return false;
}

static gboolean consider_child(gpointer name, gpointer child, gpointer comparison)
{
    consider(comparison, child);
    return TRUE;
}

static bool compare_listings(Comparison *comparison, const Change *directory, GError **error)
{
    g_autoptr(GHashTable) children =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, change_free);
    for (Side side = 0; side < SIDE_COUNT; side++)
        if (is_directory(directory, side) &&
            !read_listing(comparison, directory, side, children, error))
            return false;
    g_hash_table_foreach_steal(children, consider_child, comparison);
    return true;
}

static bool compare_digests(const Comparison *comparison, bool *differs, GError **error)
{
    Digest digests[SIDE_COUNT];
    for (Side side = 0; side < SIDE_COUNT; side++)
        if (!entry_read_bytes(&comparison->inspectors[side].answers, &digests[side], sizeof(Digest),
                              error))
            return false;
    *differs = memcmp(&digests[SIDE_BEFORE], &digests[SIDE_AFTER], sizeof(Digest)) != 0;
    return true;
}

static bool settle_batch(Comparison *comparison, GError **error)
{
    guint count = MIN(comparison->open.length, INSPECTOR_BATCH);
    if (!ask(comparison, SIDE_BEFORE, count, error) || !ask(comparison, SIDE_AFTER, count, error))
        return false;

    while (count--) {
        const Change *change = g_queue_peek_head(&comparison->open);
        bool differs = differs_outwardly(comparison, change);
        if (!(change_has_directory(change) ? compare_listings(comparison, change, error)
                                           : compare_digests(comparison, &differs, error)))
            return false;
        conclude(comparison, g_queue_pop_head(&comparison->open), differs);
    }
    return true;
}

static bool begin(Comparison *comparison, GError **error)
{
    Change *top = change_new(comparison, comparison->scope->path, "");
    g_queue_push_tail(&comparison->open, top);
    for (Side side = 0; side < SIDE_COUNT; side++) {
        if (!inspector_find(&comparison->inspectors[side], top->path, &top->sides[side], error))
            return false;
        comparison->held_bytes += target_bytes(&top->sides[side]);
    }
    if (!top->sides[SIDE_BEFORE].entry.mode && !top->sides[SIDE_AFTER].entry.mode)
        return fail(error, ERROR_NOT_FOUND, "path '%s' exists on neither side", top->path);

    consider(comparison, g_queue_pop_head(&comparison->open));
    return true;
}

static gint compare_paths(gconstpointer a, gconstpointer b)
{
    return strcmp((*(Change *const *)a)->path, (*(Change *const *)b)->path);
}

GPtrArray *compare_files(const Inspector inspectors[SIDE_COUNT], const Scope *scope, GError **error)
{
    g_autoptr(GPtrArray) changes = g_ptr_array_new_with_free_func(change_free);
    Comparison comparison = { inspectors, scope, G_QUEUE_INIT, changes, 0 };

    bool compared = begin(&comparison, error);
    while (compared && comparison.open.length)
        compared = settle_batch(&comparison, error);
    g_queue_clear_full(&comparison.open, change_free);
    if (!compared)
        return NULL;

    g_ptr_array_sort(changes, compare_paths);
    return g_steal_pointer(&changes);
}

GPtrArray *compare_processes(const GPtrArray *processes, const GPtrArray *others)
{
    GPtrArray *own = g_ptr_array_new();
    for (guint i = 0; i < processes->len; i++)
        if (!others->len || !bsearch(&processes->pdata[i], others->pdata, others->len,
                                     sizeof(gpointer), process_compare))
            g_ptr_array_add(own, processes->pdata[i]);
    return own;
}
