/* Shared by this folder's files. */
#pragma once

#include "daemon/ops/inspect.h"
#include "daemon/ops/journal.h"
#include "daemon/ops/ops.h"
#include "daemon/ops/routine.h"
#include "daemon/util/permit.h"
#include "daemon/vm/spares.h"
#include "db/images.h"

/* Within the state directory. */
#define STATE_DB "db"
#define STATE_STORE "store"
#define STATE_BACKUP "db/backup"

/* A sandbox that has a VM or an untrue record, or that someone is waiting for. Guarded by the
 * service's lock. */
typedef struct {
    char *id;
    GCond turn_changed;
    guint64 next_turn;
    guint64 current_turn;
    Vm *vm; /* changes only under both the lease and the lock */
    uint64_t private_bytes;
    char *loss;     /* why the VM went, until that is recorded; guarded by the lease */
    bool unsettled; /* the last lease could not save the true status */
    bool being_tended;
    Routine routine;

    /* Guarded by the lease. */
    bool at_snapshot; /* no command has run since the last snapshot or restore */
    guint disk_retries;
    gint64 disk_retried_at;
} Seat;

struct Service {
    const Config *config;
    Db *db;
    Store *store;
    Hypervisor *hypervisor;
    Spares *spares;
    Keeper *kept_forks;
    Keeper *kept_diffs;

    GMutex lock;
    GCond changed;
    GHashTable *seats; /* id -> Seat */
    guint leases;
    guint admitted; /* VMs that are about to start */
    GSList *inspections;
    GSList *file_transfers; /* their workspaces' ids */
    GSList *image_jobs;
    bool closing;
    char activity[256];

    char *image_fingerprint;
    GMutex image_lock; /* while an image's record is read and opened, or replaced */
    GMutex self_test_lock;

    GMutex damage_lock;
    gint backing_up; /* atomic */

    GMutex commit_lock;
    GCond committed;
    uint64_t commits;

    GSList *upkeepers; /* of GThread */
    GThreadPool *tenders;
    bool relieving;
};

/* service.c */

/* Waits, and gives false as soon as the service closes. */
bool service_rest(Service *service, GTimeSpan time);

/* Is withdrawn when the service closes. */
Permit service_permit(Service *service);

/* lease.c */

typedef enum {
    FOR_CALLER,
    FOR_DAEMON,
    FOR_QUEUE
} Purpose;

/* The right to change one sandbox.
 *
 * An operation saves only the changes that it completes. Whatever state it leaves behind, as when
 * it fails or the daemon dies, the lease settles: a sandbox with a live VM is running, one whose VM
 * is gone is in error, and any other is stopped. */
typedef struct {
    Service *service;
    Seat *seat;
    Sandbox *sandbox; /* the holder's to edit and save */
    Purpose purpose;
} Lease;

#define RUNNING_OR_STOPPED (STATUS_BIT(STATUS_RUNNING) | STATUS_BIT(STATUS_STOPPED))

/* Fails unless the sandbox has one of `statuses`. `caller` is NULL for the daemon's own work. */
Lease *lease_acquire(Service *service, const Caller *caller, const char *id, unsigned statuses,
                     GError **error);

/* For a sandbox that has no record yet, or whose record must not be settled yet. */
Lease *lease_reserve(Service *service, const char *id, GError **error);

/* A workspace's turn at a kind of long work, which concerns no one sandbox. */
Lease *lease_queue(Service *service, const char *work, const char *workspace, GError **error);

/* The lease of a snapshot's sandbox, under which `snapshot` cannot be deleted. */
Lease *lease_acquire_for_snapshot(Service *service, const Caller *caller, const char *id,
                                  Snapshot **snapshot, GError **error);

void lease_release(Lease *lease);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Lease, lease_release)

static inline Vm *lease_vm(const Lease *lease)
{
    return lease->seat->vm;
}

/* Gives the VM that it had, or NULL. */
Vm *lease_swap_vm(Lease *lease, Vm *vm);

/* Ends the VM, keeping what its guest wrote to disk. */
void lease_lose_vm(Lease *lease, const char *why);

bool lease_save(Lease *lease, const Caller *caller, Status status, GError **error);

/* The record as it is stored now. */
Sandbox *lease_result(Lease *lease, GError **error);

/* Drops the holder's edits. */
bool lease_reload(Lease *lease, GError **error);

/* For what the daemon does to the sandbox unasked. */
Deed *lease_begin_deed(Lease *lease, const char *action, const char *target);

/* These edit the record, without saving it. `vm` may be NULL. */
void record_set_machine(Sandbox *sandbox, const Checkpoint *checkpoint, const Vm *vm);
void record_set_text(char **field, const char *text);
VmRecord record_get_vm(const Sandbox *sandbox);

/* admission.c */

/* Room for VMs that are about to start; hold it until they are seated. */
typedef struct {
    Service *service;
    guint count;
} Admission;

bool admission_allows_size(Service *service, MachineSize size, GError **error);
Admission *admission_request(Service *service, guint count, GError **error);
void admission_release(Admission *admission);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Admission, admission_release)

/* bring_up.c */

/* A new VM that runs `target` as the given sandbox. Nothing is recorded. */
Vm *bring_up(Service *service, Checkpoint *target, const char *sandbox_id, GError **error);

/* The same, before it runs. */
Vm *bring_up_paused(Service *service, Checkpoint *target, GError **error);

/* Moves a sandbox onto a new VM, and saves it as running. */
bool bring_up_sandbox(Lease *lease, const Caller *caller, Checkpoint *target, GError **error);

/* fork.c */

/* The sandbox as it is now: a new capture if it is running. */
Checkpoint *lease_checkpoint(Lease *lease, GError **error);

/* Makes a capture the base of the VM that it was taken from. */
bool lease_rebase(Lease *lease, Checkpoint *captured, GError **error);

/* network.c */

/* Whether a sandbox that boots now should get a network card. */
bool network_wants_card(Service *service, NetworkWish wish);

/* Settles `pattern`'s network, for sandboxes that will run `origin`. */
bool network_choose(Service *service, NetworkWish wish, const Checkpoint *origin, Sandbox *pattern,
                    GError **error);

/* run.c */

Stream *run_in_session(Channel *channel, const Session *session, const Command *command,
                       GError **error);

/* spawn.c */

/* Makes running sandboxes like `pattern` from `origin`: all, or none. Gives their ids. */
GStrv spawn(Admission *admission, const Caller *caller, Sandbox *pattern,
            const SandboxOptions *options, Checkpoint *origin, GError **error);

/* booted_image.c */

/* Builds it first, if it is missing or out of date. */
Checkpoint *default_image_open(Service *service, GError **error);

/* The image as it is just after booting on a machine of this size; a template as it is. */
Checkpoint *booted_image(Service *service, const Image *image, MachineSize size, GError **error);

/* image_job.c */

/* Once the service is closing: ends the making of images, and waits for that. */
void image_jobs_end(Service *service);

/* snapshot.c, restore.c, delete.c, update.c */

/* Takes none if only idle noise sets the sandbox apart from its last one. */
bool snapshot_on_schedule(Lease *lease, GError **error);
bool restore_leased(Lease *lease, const Caller *caller, const Snapshot *snapshot, GError **error);
bool delete_due_snapshots(Service *service, GError **error);
void policy_apply(Policy *policy, const PolicyChange *change);

/* stop.c, start.c */

typedef enum {
    STOP_AS_ASKED,
    STOP_FOR_MEMORY,
    STOP_FOR_IDLENESS,
    STOP_FOR_SHUTDOWN,
} StopCause;

bool stop_unasked(Lease *lease, StopCause cause, GError **error);
bool start_leased(Lease *lease, const Caller *caller, bool cold, GError **error);

/* The disk of a sandbox that has no live VM, with all that its guest flushed, ready to boot. */
Checkpoint *lease_rescue_disk(Lease *lease, GError **error);

/* shutdown.c */

void suspend_all(Service *service);

/* Goes on in the background. Calls on those sandboxes wait for it. */
bool resume_all(Service *service, GError **error);

/* push.c, bucket.c */

bool push_pending(Service *service, GError **error);
bool bucket_sweep_if_due(Service *service, GError **error);
bool bucket_forget_the_stale(Service *service, GError **error);

/* damage.c */

/* Finds all that is affected by the damage that reads have met. */
bool damage_follow_up(Service *service, GError **error);
bool damage_scrub_if_due(Service *service, GError **error);

/* recovery.c, upkeep.c, watch.c */

bool recover(Service *service, GError **error);
void upkeep_start(Service *service);
void upkeep_stop(Service *service);
bool watch_vms(Service *service, GError **error);
/* A thread pool's function: `data` is a Visit, and `context` the Service. */
void watch_tend(gpointer data, gpointer context);
