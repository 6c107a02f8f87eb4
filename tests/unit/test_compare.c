/* The comparison, against inspectors that serve random trees from memory. */
#include "daemon/diff/compare.h"
#include "daemon/util/io.h"
#include "tests/unit/support/harness.h"

#include <sys/stat.h>

typedef struct {
    FileEntry entry;
    uint64_t contents;
    bool is_touched;
} File;

typedef struct {
    GTree *files; /* path -> File */
    GString *answers;
    guint garbles_one_in; /* bytes; 0 for an honest guest */
    guint questions;
} Disk;

static gint compare_paths(gconstpointer a, gconstpointer b, gpointer unused)
{
    return strcmp(a, b);
}

static Disk *disk_new(void)
{
    Disk disk = { g_tree_new_full(compare_paths, NULL, g_free, g_free), g_string_new(NULL) };
    return g_memdup2(&disk, sizeof disk);
}

static void disk_free(Disk *disk)
{
    g_tree_unref(disk->files);
    g_string_free(disk->answers, TRUE);
    g_free(disk);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Disk, disk_free)

#define FOR_EACH_FILE(node, disk) \
    for (GTreeNode *node = g_tree_node_first((disk)->files); node; (node) = g_tree_node_next(node))

static void put(Disk *disk, const char *path, File file)
{
    g_tree_insert(disk->files, g_strdup(path), g_memdup2(&file, sizeof file));
}

static File random_file(void)
{
    static uint64_t last_inode = 2;
    FileEntry entry = { .inode = ++last_inode,
                        .mode = (random_below(3) ? S_IFREG : S_IFDIR) | 0644,
                        .size = 1 + random_below(2) };
    return (File){ entry, random_below(2), true };
}

static char *child_path(const char *directory, uint64_t number)
{
    return g_strdup_printf("%s/%" G_GUINT64_FORMAT, directory[1] ? directory : "", number);
}

static void grow(Disk *disk, const char *path, File file, int depth)
{
    put(disk, path, file);
    for (uint64_t i = 0; S_ISDIR(file.entry.mode) && depth && i < 12; i += 1 + random_below(2)) {
        g_autofree char *child = child_path(path, i);
        grow(disk, child, random_file(), depth - 1);
    }
}

/* Copies `path`, or changes it. Gives whether anything at or under it was touched. */
static bool evolve(Disk *before, Disk *after, const char *path, uint64_t one_in)
{
    File *old = g_tree_lookup(before->files, path);
    uint64_t action = path[1] && !random_below(one_in) ? 1 + random_below(6) : 0;
    if (action == 1)
        grow(after, path, random_file(), 2);
    if (!old || action == 1 || action == 2)
        return action != 0;

    File file = *old;
    file.entry.mode ^= action == 3;
    file.entry.modified += action == 4;
    file.contents += action == 5;
    file.is_touched = action != 0;
    for (uint64_t i = 0; S_ISDIR(file.entry.mode) && i < 12; i++) {
        g_autofree char *child = child_path(path, i);
        file.is_touched |= evolve(before, after, child, one_in);
    }
    put(after, path, file);
    return old->is_touched = file.is_touched;
}

static void answer_entry(Disk *disk, const char *name, const File *file)
{
    Traits traits = { .layout = random_below(UINT32_MAX), .is_suspect = file->is_touched };
    entry_append(disk->answers, file->entry, name, "");
    g_string_append_len(disk->answers, (const char *)&traits, sizeof traits);
}

static void answer_about_inode(Disk *disk, const Request *request, const char *path, File *file)
{
    if (request->kind == REQUEST_DIGEST) {
        g_string_append_len(disk->answers, (const char *)&(Digest){ 0, file->contents },
                            sizeof(Digest));
        return;
    }
    for (uint64_t i = 0; i < 12; i++) {
        g_autofree char *name = child_path(path, i);
        const File *child = g_tree_lookup(disk->files, name);
        if (child)
            answer_entry(disk, strrchr(name, '/') + 1, child);
    }
}

static void answer(Disk *disk, const Request *request, const char *body)
{
    g_autofree char *asked = g_strndup(body, request->body_size);
    FOR_EACH_FILE(node, disk)
    {
        File *file = g_tree_node_value(node);
        if (request->kind == REQUEST_FIND && g_str_equal(g_tree_node_key(node), asked))
            answer_entry(disk, asked, file);
        if (request->kind != REQUEST_FIND && file->entry.inode == request->argument)
            answer_about_inode(disk, request, g_tree_node_key(node), file);
    }
    if (request->kind != REQUEST_DIGEST)
        entry_append(disk->answers, (FileEntry){ .kind = ENTRY_COMMIT }, ".", "");
    disk->questions++;
}

static bool take_requests(void *context, const void *data, size_t size, GError **error)
{
    Disk *disk = context;
    g_assert_true(disk->garbles_one_in || !disk->answers->len);
    Request request;
    for (size_t at = 0; at < size; at += sizeof request + request.body_size) {
        memcpy(&request, (const char *)data + at, sizeof request);
        if (request.kind != REQUEST_FLUSH)
            answer(disk, &request, (const char *)data + at + sizeof request);
    }
    return true;
}

static gssize give_answers(void *context, void *data, size_t size, GError **error)
{
    Disk *disk = context;
    gssize count = bytes_take(disk->answers, data, size);
    for (gssize i = 0; disk->garbles_one_in && i < count; i++)
        if (!random_below(disk->garbles_one_in))
            ((char *)data)[i] = "\0\1\2./\x41\x81\xff"[random_below(8)];
    return count;
}

static Inspector inspector_of(Disk *disk)
{
    return (Inspector){ { disk, give_answers, NULL }, { disk, take_requests, NULL } };
}

static GPtrArray *compare(Disk *before, Disk *after, Scope scope, GError **error)
{
    return compare_files((Inspector[]){ inspector_of(before), inspector_of(after) }, &scope, error);
}

static void make_disks(Disk *before, Disk *after, uint64_t one_in)
{
    grow(before, "/", (File){ { .inode = 2, .mode = S_IFDIR | 0755 } }, 4);
    evolve(before, after, "/", one_in);
}

static bool really_differs(const File *a, const File *b, bool counts_times)
{
    return !a || !b || a->entry.mode != b->entry.mode ||
           (counts_times && a->entry.modified != b->entry.modified) ||
           (S_ISREG(a->entry.mode) &&
            (a->entry.size != b->entry.size || a->contents != b->contents));
}

static void the_changes_are_those_that_comparing_every_path_finds(void)
{
    for (int round = 0; round < 40; round++) {
        g_autoptr(Disk) before = disk_new();
        g_autoptr(Disk) after = disk_new();
        g_autoptr(Disk) both = disk_new();
        make_disks(before, after, 2 + random_below(30));
        FOR_EACH_FILE(node, before)
        put(both, g_tree_node_key(node), (File){ 0 });
        FOR_EACH_FILE(node, after)
        put(both, g_tree_node_key(node), (File){ 0 });

        Scope scope = { "/", round % 2, GIB };
        g_autoptr(GPtrArray) changes = MUST(compare(before, after, scope, &no_error));
        guint found = 0;
        FOR_EACH_FILE(node, both)
        {
            const char *path = g_tree_node_key(node);
            if (!really_differs(g_tree_lookup(before->files, path),
                                g_tree_lookup(after->files, path), scope.counts_times))
                continue;
            g_assert_cmpuint(found, <, changes->len);
            g_assert_cmpstr(((Change *)changes->pdata[found++])->path, ==, path);
        }
        g_assert_cmpuint(found, ==, changes->len);
    }
}

static void what_is_no_suspect_is_not_asked_about(void)
{
    g_autoptr(Disk) before = disk_new();
    g_autoptr(Disk) after = disk_new();
    make_disks(before, after, UINT32_MAX);
    g_autoptr(GPtrArray) changes =
        MUST(compare(before, after, (Scope){ "/", true, GIB }, &no_error));
    g_assert_cmpuint(changes->len, ==, 0);
    g_assert_cmpuint(before->questions, ==, 1);
}

static void more_changes_than_fit_are_refused(void)
{
    g_autoptr(Disk) before = disk_new();
    g_autoptr(Disk) after = disk_new();
    g_autoptr(GError) error = NULL;
    grow(before, "/", (File){ { .inode = 2, .mode = S_IFDIR }, 0, true }, 1);
    g_assert_null(compare(before, after, (Scope){ "/", false, 4 * sizeof(Change) }, &error));
    assert_failure(&error, "narrower path");
}

static void a_garbled_answer_never_leads_out_of_the_tree(void)
{
    guint refusals = 0;
    for (int round = 0; round < 100; round++) {
        g_autoptr(Disk) before = disk_new();
        g_autoptr(Disk) after = disk_new();
        g_autoptr(GError) error = NULL;
        make_disks(before, after, 10);
        after->garbles_one_in = 1000;

        g_autoptr(GPtrArray) changes = compare(before, after, (Scope){ "/", false, MIB }, &error);
        g_assert_true(!changes != !error);
        refusals += !changes;
        for (guint i = 0; changes && i < changes->len; i++) {
            const char *path = ((Change *)changes->pdata[i])->path;
            g_autofree char *canonical = g_canonicalize_filename(path, "/");
            g_assert_cmpstr(path, ==, canonical);
        }
    }
    g_assert_cmpuint(refusals, >, 0);
}

static gssize give_script(void *script, void *data, size_t size, GError **error)
{
    return bytes_take(script, data, size);
}

static bool ignore_requests(void *unused, const void *data, size_t size, GError **error)
{
    return true;
}

static void chunks_outside_a_file_or_out_of_order_are_refused(void)
{
    const FileChunk seconds[] = { { 3, 1 }, { 9, 2 }, { 11, 1 }, { 5, UINT64_MAX } };
    for (size_t i = 0; i < G_N_ELEMENTS(seconds); i++) {
        g_autoptr(GString) script =
            g_string_new_len((char *)&(FileChunk){ 2, 2 }, sizeof(FileChunk));
        g_string_append(script, "ab");
        g_string_append_len(script, (const char *)&seconds[i], sizeof(FileChunk));

        g_autoptr(GError) error = NULL;
        Inspector inspector = { { script, give_script, NULL }, { NULL, ignore_requests, NULL } };
        g_assert_null(inspector_fetch(&inspector, &(FileEntry){ .size = 10 }, &error));
        assert_failure(&error, "makes no sense");
    }
}

static GPtrArray *greet(const ProcessEntry *entries, size_t count)
{
    g_autoptr(GString) script = g_string_new_len((const char *)entries, count * sizeof *entries);
    g_string_append_c(script, 0);
    GPtrArray *processes;
    MUST(inspector_greet(&(Inspector){ { script, give_script, NULL } }, &processes, &(bool){ 0 },
                         &no_error));
    return processes;
}

static void a_pid_that_is_used_again_is_another_process(void)
{
    g_autoptr(GPtrArray) before = greet((ProcessEntry[]){ { 5, 30 }, { 1, 4 }, { 0 } }, 3);
    g_autoptr(GPtrArray) after = greet((ProcessEntry[]){ { 6, 30 }, { 1, 4 }, { 0 } }, 3);
    g_autoptr(GPtrArray) started = compare_processes(after, before);
    g_assert_cmpuint(started->len, ==, 1);
    g_assert_cmpuint(((Process *)started->pdata[0])->start_time, ==, 6);
}

RUN_TESTS(TEST(the_changes_are_those_that_comparing_every_path_finds),
          TEST(what_is_no_suspect_is_not_asked_about), TEST(more_changes_than_fit_are_refused),
          TEST(a_garbled_answer_never_leads_out_of_the_tree),
          TEST(chunks_outside_a_file_or_out_of_order_are_refused),
          TEST(a_pid_that_is_used_again_is_another_process))
