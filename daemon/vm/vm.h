/* A virtual machine: a QEMU, its disk server, and the channels to them and to the guest.
 *
 * One thread at a time works on a VM, except where a function says otherwise. Its processes
 * outlive the daemon. */
#pragma once

#include "daemon/vm/channel.h"
#include "daemon/vm/hypervisor.h"

typedef struct Vm Vm;

/* What must be recorded to pick a VM up again, or to rescue its disk. */
typedef struct {
    char name[32];
    uint64_t first_layer; /* the oldest disk layer that the base does not include */
} VmRecord;

/* A user id that no VM has, for other untrusted processes. */
bool vm_claim_uid(Hypervisor *hypervisor, uid_t *uid, GError **error);
void vm_release_uid(Hypervisor *hypervisor, uid_t uid);

/* Starts an empty, paused VM. `machine` comes from hypervisor_prepare. */
Vm *vm_launch(Hypervisor *hypervisor, const Machine *machine, GError **error);

/* Picks up the VM of an earlier daemon, paused or not. Continue with vm_rewind or vm_run_adopted.
 */
Vm *vm_adopt(Hypervisor *hypervisor, const VmRecord *record, Checkpoint *base, GError **error);

/* Ends the processes and frees the VM. vm_kill leaves its disk layers, for vm_rescue_disk. */
void vm_kill(Vm *vm);
void vm_destroy(Vm *vm);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Vm, vm_destroy)

/* Ends every VM of ours but those that `running` names, and removes the disk layers of all but
 * those in `recorded`. Both map names to VmRecords. */
bool vm_remove_orphans(Hypervisor *hypervisor, GHashTable *running, GHashTable *recorded,
                       GError **error);

/* Unlike vm_cause_of_death, also notices a process that is still dying. */
bool vm_answers(Vm *vm);

const Machine *vm_machine(const Vm *vm);
Channel *vm_channel(const Vm *vm);

/* The record that holds once the last capture or rewind is committed. */
VmRecord vm_next_record(const Vm *vm);

typedef struct {
    uint64_t added_bytes;
    int64_t pause_us;
} CaptureCost;

typedef enum {
    CAPTURE_AND_GO_ON,
    CAPTURE_AND_STAY_PAUSED, /* until vm_go_on */
} CaptureMode;

/* Gives a durable checkpoint of this instant. After a failure the guest runs on, and the next
 * capture is still exact. */
Checkpoint *vm_capture(Vm *vm, CaptureMode mode, CaptureCost *cost, GError **error);
bool vm_go_on(Vm *vm, GError **error);

/* Begins to store in the background what the guest has changed, if the budget and the disk's free
 * space allow. Without that space, it gives up what it has stored. */
bool vm_write_ahead(Vm *vm, GError **error);

/* Sets the VM to a checkpoint of the same Machine, and leaves it paused. One that holds no RAM
 * needs a new VM, which will boot. After a failure the VM must not run. */
bool vm_rewind(Vm *vm, Checkpoint *target, GError **error);

/* Call these once the database names the checkpoint, together with vm_next_record. */
void vm_commit_capture(Vm *vm, Checkpoint *captured);
void vm_commit_rewind(Vm *vm, Checkpoint *target);

/* Say this before the VM runs. One that has no card, or whose host cannot keep it safe, gets no
 * network even so. */
void vm_want_network(Vm *vm, bool wanted);

/* Running does this too. It mends what vm_network_is_stale, which any thread may call, finds. */
bool vm_connect_network(Vm *vm, GError **error);
bool vm_network_is_stale(const Vm *vm);

typedef enum {
    VM_NEW,
    VM_REUSED,
} VmAge;

/* Resumes a rewound VM. vm_await_guest then waits until its clock, entropy and identity
 * are right and its resume hooks have run; a guest that was hung when captured is not waited for.
 */
bool vm_run(Vm *vm, const char *sandbox_id, GError **error);
bool vm_await_guest(Vm *vm, VmAge age, GError **error);

bool vm_run_adopted(Vm *vm, const char *sandbox_id, GError **error);

/* In place of those: resumes it for the agent alone, with the workload frozen for good. */
bool vm_run_frozen(Vm *vm, const char *sandbox_id, GError **error);

/* Sets the bits of the disk's pages that the guest has written and flushed since the rewind. */
bool vm_mark_disk_writes(Vm *vm, uint64_t *bitmap, GError **error);

/* A checkpoint that will boot `base`'s disk on today's machine, with what the guest flushed to the
 * layers of a dead VM. For both, a record with no name stands for no VM. */
Checkpoint *vm_rescue_disk(Hypervisor *hypervisor, Checkpoint *base, const VmRecord *dead,
                           MachineSize size, GError **error);
void vm_remove_layers(Hypervisor *hypervisor, const VmRecord *dead);

/* The space that a VM's disk writes since its base take. */
uint64_t vm_layer_bytes(const Hypervisor *hypervisor, const VmRecord *record);

/* Any thread may call these. */
const char *vm_cause_of_death(const Vm *vm); /* NULL while it lives */
bool vm_may_be_stalled(const Vm *vm);
uint64_t vm_private_bytes(const Vm *vm);
GTimeSpan vm_cpu_time(const Vm *vm);
bool vm_runs_commands(const Vm *vm);
bool vm_is_writing_ahead(const Vm *vm);
bool vm_draft_is_in_the_way(const Vm *vm); /* until the next vm_write_ahead */
void vm_kill_if_stuck(const Vm *vm);
void vm_abort(const Vm *vm); /* ends its processes; it must still be destroyed */

/* Loads, saves and reloads `start` on a throwaway VM, comparing all of RAM at each step. */
bool vm_self_test(Hypervisor *hypervisor, const Machine *machine, Checkpoint *start,
                  GError **error);

static inline bool checkpoint_has_ram(const Checkpoint *checkpoint)
{
    return checkpoint->manifest.parts[PART_DEVICES].bytes != 0;
}
