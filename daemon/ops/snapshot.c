#include "daemon/ops/internal.h"
#include "daemon/ops/metrics.h"
#include "daemon/store/map.h"
#include "daemon/util/bitmap.h"
#include "daemon/util/io.h"
#include "db/retention.h"

/* An idle guest's kernel, and daemons that wake only to sleep again, rewrite less RAM than this. */
#define IDLE_NOISE_PAGES (2 * MIB / PAGE_BYTES)

/* A snapshot that there is room for. */
typedef struct {
    NewSnapshot row;
    char *default_name;
    GPtrArray *displaced;
} Plan;

static void plan_clear(Plan *plan)
{
    g_free(plan->default_name);
    g_clear_pointer(&plan->displaced, g_ptr_array_unref);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Plan, plan_clear)

static bool choose_name(Db *db, const char *sandbox_id, Plan *plan, GError **error)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_utc();
    g_autofree char *stem = g_date_time_format(now, "snapshot-%Y%m%d-%H%M%S");
    for (guint number = 1;; number++) {
        g_free(plan->default_name);
        plan->row.name = plan->default_name =
            number == 1 ? g_strdup(stem) : g_strdup_printf("%s-%u", stem, number);
        g_autoptr(GError) refusal = NULL;
        if (db_snapshot_check_room(db, sandbox_id, &plan->row, &refusal))
            return true;
        if (refusal->code != ERROR_NAME_TAKEN) {
            g_propagate_error(error, g_steal_pointer(&refusal));
            return false;
        }
    }
}

static bool find_room(Lease *lease, Plan *plan, GError **error)
{
    Db *db = lease->service->db;
    plan->row.displaced = plan->displaced = db_due_snapshots(db, lease->sandbox, &plan->row, error);
    return plan->displaced &&
           (plan->row.name ? db_snapshot_check_room(db, lease->sandbox->id, &plan->row, error)
                           : choose_name(db, lease->sandbox->id, plan, error));
}

/* What it displaces goes in the same commit, so a snapshot that fails costs no other. */
static Snapshot *record(Lease *lease, const Caller *caller, const Plan *plan, GError **error)
{
    Snapshot *snapshot =
        db_snapshot_insert(lease->service->db, caller, lease->sandbox, &plan->row, error);
    for (guint i = 0; snapshot && i < plan->displaced->len; i++) {
        deed_end(lease_begin_deed(lease, "snapshot.delete", plan->displaced->pdata[i]), "ok");
        store_note_garbage(lease->service->store);
    }
    lease->seat->at_snapshot |= snapshot != NULL;
    return snapshot;
}

/* Durable before its row exists: a crash leaves an orphan, never a hollow snapshot. */
static Snapshot *record_capture(Lease *lease, const Caller *caller, Plan *plan,
                                Checkpoint *captured, CaptureCost cost, GError **error)
{
    plan->row.size_bytes = (int64_t)cost.added_bytes;
    plan->row.pause_us = cost.pause_us;
    metrics_count_pause(cost.pause_us);

    record_set_machine(lease->sandbox, captured, lease_vm(lease));
    Snapshot *snapshot = record(lease, caller, plan, error);
    if (snapshot)
        vm_commit_capture(lease_vm(lease), captured);
    return snapshot;
}

Snapshot *snapshot_create(Service *service, const Caller *caller, const char *sandbox_id,
                          const char *name, const Tags *tags, bool stays_local, GError **error)
{
    g_auto(Plan) plan = { .row = { name, name ? ORIGIN_NAMED : ORIGIN_UNNAMED, tags,
                                   .stays_local = stays_local } };
    g_autoptr(Lease) lease = lease_acquire(service, caller, sandbox_id, RUNNING_OR_STOPPED, error);
    if (!lease || !find_room(lease, &plan, error))
        return NULL;
    if (!lease_vm(lease))
        return record(lease, caller, &plan, error);

    CaptureCost cost;
    g_autoptr(Checkpoint) captured = vm_capture(lease_vm(lease), CAPTURE_AND_GO_ON, &cost, error);
    return captured ? record_capture(lease, caller, &plan, captured, cost, error) : NULL;
}

/* Against the last snapshot and not the last capture, so that slow changes add up. */
static bool differs_only_by_noise(Lease *lease, const Checkpoint *captured)
{
    Service *service = lease->service;
    const char *head_id = lease->seat->at_snapshot ? lease->sandbox->head_snapshot_id : NULL;
    g_autoptr(Snapshot) snapshot =
        head_id ? db_snapshot_get(service->db, NULL, head_id, NULL) : NULL;
    g_autoptr(Checkpoint) head =
        snapshot ? checkpoint_open(service->store, snapshot->checkpoint, NULL) : NULL;
    if (!head || head->manifest.parts[PART_DISK].root != captured->manifest.parts[PART_DISK].root)
        return false;

    uint64_t pages = head->manifest.parts[PART_RAM].bytes / PAGE_BYTES;
    g_autofree uint64_t *differing = g_malloc0(bitmap_bytes(pages));
    return map_diff(store_source(service->store), head->manifest.parts[PART_RAM].root,
                    captured->manifest.parts[PART_RAM].root, differing, pages, NULL) &&
           bitmap_count(differing, pages) <= IDLE_NOISE_PAGES;
}

bool snapshot_on_schedule(Lease *lease, GError **error)
{
    g_auto(Plan) plan = { .row = { NULL, ORIGIN_SCHEDULED, &(Tags){ 0 } } };
    CaptureCost cost;
    GError *failure = NULL;
    gint64 start = g_get_monotonic_time();
    g_autoptr(Checkpoint) captured =
        find_room(lease, &plan, &failure)
            ? vm_capture(lease_vm(lease), CAPTURE_AND_GO_ON, &cost, &failure)
            : NULL;
    if (captured && differs_only_by_noise(lease, captured)) {
        metrics_count("schedule.skip", "ok", g_get_monotonic_time() - start);
        return lease_rebase(lease, captured, error);
    }

    Deed *deed = lease_begin_deed(lease, "snapshot.create", lease->sandbox->id);
    g_autoptr(Snapshot) snapshot =
        captured ? record_capture(lease, NULL, &plan, captured, cost, &failure) : NULL;
    deed_describe(deed, NULL, snapshot ? snapshot->id : NULL);
    return deed_conclude(deed, failure, error);
}
