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
#define COPY_TIMEOUT (1 * G_TIME_SPAN_HOUR)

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

/* Takes over `fork`, which may be NULL. Its guest sets to work while the caller goes on. */
static bool start_side(const Service *service, Pair *pair, Side side, Inspection *fork,
                       GError **error)
{
    pair->forks[side] = fork;
    if (!fork || !copy_inspector(service, fork, error))
        return false;
    Transfer *transfer = run(fork, PROGRAM_ARGV, (char *[]){ INSPECTOR_IN_GUEST, NULL }, error);
    if (!transfer)
        return false;

    transfer_converse(transfer);
    pair->transfers[side] = transfer;
    pair->inspectors[side] = (Inspector){ transfer_source(transfer), transfer_sink(transfer) };
    return true;
}

static void set_patience(const Pair *pair, GTimeSpan stall, GTimeSpan total)
{
    for (Side side = 0; side < SIDE_COUNT; side++)
        transfer_set_patience(pair->transfers[side], stall, total);
}

static bool greet(Pair *pair, GError **error)
{
    set_patience(pair, STALL_TIMEOUT, COMPARISON_TIMEOUT);
    for (Side side = 0; side < SIDE_COUNT; side++)
        if (!inspector_greet(&pair->inspectors[side], &pair->processes[side],
                             &pair->was_frozen[side], error))
            return false;
    return true;
}

static const Subject *subject_of(const Pair *pair, Side side)
{
    return inspection_subject(pair->forks[side]);
}

Pair *pair_open(Service *service, const Caller *caller, const char *id, const char *to,
                GError **error)
{
    g_autoptr(Pair) pair = g_new0(Pair, 1);
    if (!start_side(service, pair, SIDE_BEFORE,
                    inspection_open(service, caller, SUBJECT_SNAPSHOT, id, error), error))
        return NULL;

    Inspection *other =
        inspection_open(service, caller, to ? SUBJECT_SNAPSHOT : SUBJECT_SANDBOX,
                        to ? to : subject_of(pair, SIDE_BEFORE)->sandbox->id, error);
    return start_side(service, pair, SIDE_AFTER, other, error) && greet(pair, error)
               ? g_steal_pointer(&pair)
               : NULL;
}

Pair *pair_reopen(Service *service, const char *sandbox_id,
                  Checkpoint *const checkpoints[SIDE_COUNT], GError **error)
{
    g_autoptr(Pair) pair = g_new0(Pair, 1);
    for (Side side = 0; side < SIDE_COUNT; side++)
        if (!start_side(service, pair, side,
                        inspection_reopen(service, sandbox_id, checkpoints[side], error), error))
            return NULL;
    return greet(pair, error) ? g_steal_pointer(&pair) : NULL;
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
    set_patience(pair, STALL_TIMEOUT, COPY_TIMEOUT);
    return changes;
}
