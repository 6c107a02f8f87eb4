#include "daemon/diff/revert.h"

#include "daemon/util/io.h"

#include <sys/stat.h>

#define BATCH_BYTES (128 * KIB)

typedef struct {
    const Inspector *inspectors;
    const Sink *importer;
    GString *batch;
    uint64_t room;
    GHashTable *linked; /* inode -> the path under which it was sent */
} Reversal;

static const char *relative(const char *path)
{
    return path[1] ? path + 1 : ".";
}

static bool send_entry(const Reversal *reversal, FileEntry entry, const char *path,
                       const char *target, GError **error)
{
    if (strlen(path) >= PATH_MAX)
        return fail(error, ERROR_TOO_LARGE, "the path '%.100s...' is too long to restore", path);
    entry_append(reversal->batch, entry, relative(path), target ? target : "");
    return entry_send(reversal->importer, reversal->batch, BATCH_BYTES, error);
}

static bool send_attributes(const Reversal *reversal, const char *path, const Version *version,
                            GError **error)
{
    FileEntry entry = { .kind = ENTRY_ATTRIBUTES, .size = version->traits.attributes_size };
    return send_entry(reversal, entry, path, NULL, error) &&
           inspector_fetch_attributes(&reversal->inspectors[SIDE_BEFORE], version, reversal->batch,
                                      error);
}

/* Leaves out a link's target. */
static bool find(const Reversal *reversal, Side side, const char *path, Version *version,
                 GError **error)
{
    version->target = NULL;
    bool found = inspector_find(&reversal->inspectors[side], path, version, error);
    g_clear_pointer(&version->target, g_free);
    return found;
}

static bool send_directory(const Reversal *reversal, const char *path, GError **error)
{
    Version version;
    if (!find(reversal, SIDE_BEFORE, path, &version, error))
        return false;
    return !S_ISDIR(version.entry.mode) ||
           (send_entry(reversal, version.entry, path, NULL, error) &&
            (!version.traits.attributes || send_attributes(reversal, path, &version, error)));
}

static bool send_missing_ancestors(const Reversal *reversal, const char *path, GError **error)
{
    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        g_autofree char *ancestor = g_strndup(path, (gsize)(slash - path));
        Version now;
        if (!find(reversal, SIDE_AFTER, ancestor, &now, error) ||
            (!now.entry.mode && !send_directory(reversal, ancestor, error)))
            return false;
        if (now.entry.mode && !S_ISDIR(now.entry.mode))
            return fail(error, ERROR_INVALID_STATE,
                        "'%s' is no longer a directory; restore that path instead", ancestor);
    }
    return true;
}

static bool send_piece(void *context, FileChunk piece, const char *data, GError **error)
{
    Reversal *reversal = context;
    if (piece.size > reversal->room)
        return fail_nonsense(error);
    reversal->room -= piece.size;
    entry_append_chunk(reversal->batch, piece, data);
    return entry_send(reversal->importer, reversal->batch, BATCH_BYTES, error);
}

/* Gives the path of an earlier link to the same file, or else makes this the first. */
static const char *find_twin(const Reversal *reversal, const Change *change)
{
    const Version *file = &change->sides[SIDE_BEFORE];
    gpointer inode = GSIZE_TO_POINTER(file->entry.inode);
    if (file->traits.links < 2 || !S_ISREG(file->entry.mode))
        return NULL;
    if (!g_hash_table_contains(reversal->linked, inode))
        g_hash_table_insert(reversal->linked, inode, (gpointer)change->path);
    const char *first = g_hash_table_lookup(reversal->linked, inode);
    return first == change->path ? NULL : first;
}

static bool send_version(Reversal *reversal, const Change *change, GError **error)
{
    const Version *version = &change->sides[SIDE_BEFORE];
    const char *twin = find_twin(reversal, change);
    if (twin)
        return send_entry(reversal, (FileEntry){ .kind = ENTRY_HARD_LINK }, change->path,
                          relative(twin), error);
    if (!send_entry(reversal, version->entry, change->path, version->target, error))
        return false;
    if (!S_ISREG(version->entry.mode))
        return true;

    if (!inspector_read_contents(&reversal->inspectors[SIDE_BEFORE], version->entry.size,
                                 send_piece, reversal, error))
        return false;
    entry_append_chunk(reversal->batch, (FileChunk){ 0, 0 }, "");
    return true;
}

/* A directory stays, with any that it has gained. */
static bool needs_attributes(const Change *change)
{
    const Version *before = &change->sides[SIDE_BEFORE];
    return before->traits.attributes ||
           (S_ISDIR(before->entry.mode) && change->sides[SIDE_AFTER].traits.attributes);
}

static bool send_versions(Reversal *reversal, Change *const *changes, guint count, GError **error)
{
    g_autoptr(GString) requests = g_string_new(NULL);
    for (guint i = 0; i < count; i++) {
        const FileEntry *entry = &changes[i]->sides[SIDE_BEFORE].entry;
        if (S_ISREG(entry->mode) && !find_twin(reversal, changes[i]))
            inspector_ask(requests, (Request){ .kind = REQUEST_READ, .argument = entry->inode },
                          NULL);
    }
    if (!inspector_send(&reversal->inspectors[SIDE_BEFORE], requests, error))
        return false;

    for (guint i = 0; i < count; i++)
        if (changes[i]->sides[SIDE_BEFORE].entry.mode && !send_version(reversal, changes[i], error))
            return false;
    for (guint i = 0; i < count; i++)
        if (needs_attributes(changes[i]) &&
            !send_attributes(reversal, changes[i]->path, &changes[i]->sides[SIDE_BEFORE], error))
            return false;
    return true;
}

/* Replacing a child moves a directory's time, which must be put back too. */
static bool send_parents(const Reversal *reversal, const char *path, const GPtrArray *changes,
                         GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < changes->len; i++) {
        const Change *change = changes->pdata[i];
        g_autofree char *parent = g_path_get_dirname(change->path);
        if (change_has_directory(change))
            g_hash_table_add(seen, g_strdup(change->path));
        if (!g_str_equal(change->path, path) && g_hash_table_add(seen, g_strdup(parent)) &&
            !send_directory(reversal, parent, error))
            return false;
    }
    return true;
}

static bool is_in_the_way(const Change *change)
{
    mode_t before = change->sides[SIDE_BEFORE].entry.mode;
    mode_t after = change->sides[SIDE_AFTER].entry.mode;
    return after && (!before || S_ISDIR(before) != S_ISDIR(after));
}

/* A directory takes its files along. Those under it go first all the same, so that one on which
 * something is mounted refuses. */
static bool send_removals(const Reversal *reversal, const GPtrArray *changes, GError **error)
{
    g_autoptr(GHashTable) doomed = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < changes->len; i++)
        if (is_in_the_way(changes->pdata[i]))
            g_hash_table_add(doomed, ((Change *)changes->pdata[i])->path);

    for (guint i = changes->len; i-- > 0;) {
        const Change *change = changes->pdata[i];
        g_autofree char *parent = g_path_get_dirname(change->path);
        bool goes_along =
            g_hash_table_contains(doomed, parent) && !S_ISDIR(change->sides[SIDE_AFTER].entry.mode);
        if (is_in_the_way(change) && !goes_along &&
            !send_entry(reversal, (FileEntry){ .kind = ENTRY_DELETED }, change->path, NULL, error))
            return false;
    }
    return true;
}

bool revert_send(const Inspector inspectors[SIDE_COUNT], const char *path, const GPtrArray *changes,
                 uint64_t max_bytes, const Sink *importer, RevertCounts *counts, GError **error)
{
    g_autoptr(GString) batch = g_string_new(NULL);
    g_autoptr(GHashTable) linked = g_hash_table_new(NULL, NULL);
    Reversal reversal = { inspectors, importer, batch, max_bytes, linked };

    Version top;
    if (!find(&reversal, SIDE_BEFORE, path, &top, error))
        return false;
    if (!top.entry.mode)
        return fail(error, ERROR_NOT_FOUND, "path '%s' is not in the snapshot", path);
    if (!send_missing_ancestors(&reversal, path, error))
        return false;

    for (guint i = 0; i < changes->len; i += INSPECTOR_BATCH)
        if (!send_versions(&reversal, (Change **)changes->pdata + i,
                           MIN(changes->len - i, INSPECTOR_BATCH), error))
            return false;

    *counts = (RevertCounts){ 0, 0 };
    for (guint i = 0; i < changes->len; i++)
        counts->removed += !((Change *)changes->pdata[i])->sides[SIDE_BEFORE].entry.mode;
    counts->restored = changes->len - counts->removed;
    return send_parents(&reversal, path, changes, error) &&
           send_removals(&reversal, changes, error) && entry_send(importer, batch, 1, error);
}

bool revert_commit(const Sink *importer, GError **error)
{
    g_autoptr(GString) commit = g_string_new(NULL);
    entry_append(commit, (FileEntry){ .kind = ENTRY_COMMIT, .mode = COMMIT_SETS_DIRECTORIES }, "",
                 "");
    return importer->write(importer->context, commit->str, commit->len, error);
}
