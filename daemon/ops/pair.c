#include "daemon/ops/pair.h"

#include "daemon/ops/internal.h"
#include "daemon/store/map.h"
#include "daemon/util/bitmap.h"
#include "daemon/util/files.h"

#define INSPECTOR "cairn-inspector"

/* In the guest's memory, so that neither a full disk nor a frozen one is in the way. */
#define INSPECTOR_IN_GUEST "/dev/" INSPECTOR

/* An inspector is silent while it hashes a file, however large. */
#define COMPARISON_TIMEOUT (5 * G_TIME_SPAN_MINUTE)
#define STALL_TIMEOUT (100 * G_TIME_SPAN_SECOND)

/* Past this many, runs of blocks are joined across their gaps. */
#define MAX_RUNS (1U << 20)

G_STATIC_ASSERT(BLOCK_BYTES == PAGE_BYTES);

void pair_close(Pair *pair)
{
    for (Side side = 0; side < SIDE_COUNT; side++) {
        g_clear_pointer(&pair->processes[side], g_ptr_array_unref);
        g_clear_pointer(&pair->transfers[side], transfer_free);
        g_clear_pointer(&pair->forks[side], inspection_close);
    }
    g_free(pair);
}

static Transfer *run(const Inspection *fork, Program program, char **arguments, GError **error)
{
    Command command = { .program = program, .directory = "/", .arguments = arguments };
    return transfer_new(channel_run(inspection_channel(fork), &command, error), "the comparison");
}

static bool copy_inspector(const Service *service, const Inspection *fork, GError **error)
{
    g_autofree char *path = g_build_filename(service->config->program_dir, INSPECTOR, NULL);
    g_autoptr(GBytes) program = file_map(path, error);
    g_autoptr(Transfer) copy = program ? run(fork, PROGRAM_WRITE_FILE,
                                             (char *[]){ INSPECTOR_IN_GUEST, "700", NULL }, error)
                                       : NULL;
    return copy &&
           transfer_write(copy, g_bytes_get_data(program, NULL), g_bytes_get_size(program),
                          error) &&
           transfer_await(copy, error);
}

/* How to make one side's fork: from a checkpoint if there is one, or else from an id. */
typedef struct {
    Service *service;
    const Caller *caller;
    SubjectKind kind;
    const char *id;
    Checkpoint *checkpoint;

    Pair *pair;
    Side side;
} Opening;

static bool open_side(const Opening *opening, GError **error)
{
    Service *service = opening->service;
    Pair *pair = opening->pair;
    Side side = opening->side;
    Inspection *fork = pair->forks[side] =
        opening->checkpoint
            ? inspection_reopen(service, opening->id, opening->checkpoint, error)
            : inspection_open(service, opening->caller, opening->kind, opening->id, error);
    Transfer *transfer = pair->transfers[side] =
        fork && copy_inspector(service, fork, error)
            ? run(fork, PROGRAM_ARGV, (char *[]){ INSPECTOR_IN_GUEST, NULL }, error)
            : NULL;
    if (!transfer)
        return false;

    transfer_converse(transfer);
    transfer_set_patience(transfer, STALL_TIMEOUT, COMPARISON_TIMEOUT);
    pair->inspectors[side] = (Inspector){ transfer_source(transfer), transfer_sink(transfer) };
    return inspector_greet(&pair->inspectors[side], &pair->processes[side], &pair->was_frozen[side],
                           error);
}

/* Gives its error, if any. */
static gpointer open_side_thread(gpointer opening)
{
    GError *error = NULL;
    open_side(opening, &error);
    return error;
}

static Pair *open_both(Opening before, Opening after, GError **error)
{
    g_autoptr(Pair) pair = before.pair = after.pair = g_new0(Pair, 1);
    before.side = SIDE_BEFORE;
    after.side = SIDE_AFTER;

    GThread *thread = g_thread_new("inspection", open_side_thread, &after);
    bool opened = open_side(&before, error);
    g_autoptr(GError) failure = g_thread_join(thread);
    if (opened && !failure)
        return g_steal_pointer(&pair);
    if (opened)
        g_propagate_error(error, g_steal_pointer(&failure));
    return NULL;
}

Pair *pair_open(Service *service, const Caller *caller, const Snapshot *snapshot, const char *to,
                GError **error)
{
    return open_both((Opening){ service, caller, SUBJECT_SNAPSHOT, snapshot->id },
                     to ? (Opening){ service, caller, SUBJECT_SNAPSHOT, to }
                        : (Opening){ service, caller, SUBJECT_SANDBOX, snapshot->sandbox_id },
                     error);
}

Pair *pair_reopen(Service *service, const char *sandbox_id,
                  Checkpoint *const checkpoints[SIDE_COUNT], GError **error)
{
    return open_both((Opening){ service, .id = sandbox_id, checkpoints[SIDE_BEFORE] },
                     (Opening){ service, .id = sandbox_id, checkpoints[SIDE_AFTER] }, error);
}

Pair *pair_open_half(Service *service, const Caller *caller, const char *id, GError **error)
{
    g_autoptr(Pair) pair = g_new0(Pair, 1);
    Opening opening = { service, caller, SUBJECT_SNAPSHOT, id, .pair = pair, .side = SIDE_BEFORE };
    return open_side(&opening, error) ? g_steal_pointer(&pair) : NULL;
}

static void set_patience(const Pair *pair, GTimeSpan stall, GTimeSpan total)
{
    for (Side side = 0; side < SIDE_COUNT; side++)
        transfer_set_patience(pair->transfers[side], stall, total);
}

void pair_allow(const Pair *pair, GTimeSpan time)
{
    set_patience(pair, STALL_TIMEOUT, time);
}

static const Subject *subject_of(const Pair *pair, Side side)
{
    return inspection_subject(pair->forks[side]);
}

char *pair_resolve(const Pair *pair, const char *path, GError **error)
{
    g_autofree char *whole =
        g_canonicalize_filename(path, subject_of(pair, SIDE_BEFORE)->sandbox->session.directory);
    /* POSIX, and so GLib, lets a path begin with two slashes. */
    return inspector_resolve(&pair->inspectors[SIDE_BEFORE], whole + (whole[1] == '/'), error);
}

static GArray *list_runs(const uint64_t *bitmap, uint64_t blocks)
{
    GArray *runs = g_array_new(FALSE, FALSE, sizeof(BlockRun));
    FOR_EACH_RUN (first, end, bitmap, blocks, true)
        if (runs->len < MAX_RUNS)
            g_array_append_vals(runs, &(BlockRun){ first, end }, 1);
        else
            g_array_index(runs, BlockRun, MAX_RUNS - 1).end = end;
    return runs;
}

/* The blocks that the two checkpoints do not share, and those that either fork wrote as it froze
 * its filesystem. */
static GArray *find_unshared_blocks(const Pair *pair, GError **error)
{
    const Checkpoint *before = subject_of(pair, SIDE_BEFORE)->checkpoint;
    const Checkpoint *after = subject_of(pair, SIDE_AFTER)->checkpoint;
    uint64_t blocks =
        MAX(before->manifest.parts[PART_DISK].bytes, after->manifest.parts[PART_DISK].bytes) /
        BLOCK_BYTES;
    g_autofree uint64_t *bitmap = g_malloc0(bitmap_bytes(blocks));

    return map_diff(store_source(before->store), before->manifest.parts[PART_DISK].root,
                    after->manifest.parts[PART_DISK].root, bitmap, blocks, error) &&
                   vm_mark_disk_writes(inspection_vm(pair->forks[SIDE_BEFORE]), bitmap, error) &&
                   vm_mark_disk_writes(inspection_vm(pair->forks[SIDE_AFTER]), bitmap, error)
               ? list_runs(bitmap, blocks)
               : NULL;
}

GPtrArray *pair_compare(const Pair *pair, const char *path, bool counts_times, GError **error)
{
    g_autoptr(GArray) runs = find_unshared_blocks(pair, error);
    if (!runs || !compare_survey(pair->inspectors, runs, error))
        return NULL;

    set_patience(pair, COMPARISON_TIMEOUT, COMPARISON_TIMEOUT);
    GPtrArray *changes =
        compare_files(pair->inspectors, &(Scope){ path, counts_times, MAX_CHANGES_BYTES }, error);
    pair_allow(pair, COMPARISON_TIMEOUT);
    return changes;
}
