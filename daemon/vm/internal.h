/* The parts of a VM, shared by this folder's files. */
#pragma once

#include "daemon/store/writer.h"
#include "daemon/vm/domain.h"
#include "daemon/vm/link.h"
#include "daemon/vm/vm.h"

typedef struct Draft Draft;

struct Vm {
    Hypervisor *hypervisor;
    Machine machine;
    VmRecord record;
    char *directory;
    uid_t uid; /* 0 unless it has a user of its own */
    gid_t gid;
    bool audited;

    Domain *domain;
    Link *ram;
    Link *disk;
    Channel *channel;

    Checkpoint *base;
    uint64_t next_layer;     /* the number after the working layer's */
    uint64_t old_candidates; /* pages that inexact tracking listed at the last capture */
    bool lists_load_job;     /* QEMU may still list the job of the last load */

    uint64_t faults_at_scan; /* see ram_may_have_changed */
    uint64_t faults_at_base;

    /* While its thread exists, that alone uses the draft, the links and the layers. */
    struct {
        Draft *draft;
        GThread *thread;
        gint busy;
        uint64_t spent;
    } ahead;

    bool networked;
    _Atomic uint64_t resolvers_stamp; /* of what the guest was last told */
};

/* Notices a hung process in seconds, where a command to it would wait for minutes. */
bool vm_ping(Vm *vm, GError **error);

/* ram.c: the host side of the RAM helper. Bitmaps have a bit for each page. */

typedef struct {
    bool on_base; /* if not, no page is known */
    bool exact;
    uint64_t mappings;
} RamState;

uint64_t ram_pages(const Vm *vm);
uint64_t *ram_bitmap_new(const Vm *vm, bool value);
bool ram_connect(Vm *vm, GError **error);
bool ram_ping(Vm *vm, GError **error);
bool ram_get_state(Vm *vm, RamState *state, GError **error);

/* Whether more than `pages` may have been written since QEMU had taken that many page faults. With
 * exact tracking, the first write to a page after a scan is one. */
bool ram_may_have_changed(const Vm *vm, uint64_t faults, uint64_t pages);

/* Adds to `bitmap`. `kind` is a RamScan. */
bool ram_scan(Vm *vm, int kind, uint64_t *bitmap, GError **error);

/* Hands over the pages of `bitmap` in order, a batch at a time. */
typedef bool (*RamConsumer)(void *context, uint64_t page, uint64_t count, const void *pages,
                            GError **error);
bool ram_read(Vm *vm, const uint64_t *bitmap, RamConsumer consume, void *context, GError **error);
bool ram_set_base(Vm *vm, const Checkpoint *base, GError **error);

/* place.c */

bool ram_place(Vm *vm, const Checkpoint *target, GError **error);

/* Maps from the base's packs those `candidates` that `captured`, the map of the paused VM's RAM,
 * has where the base has them. Inexact tracking then no longer lists them. */
bool ram_give_back(Vm *vm, const uint64_t *candidates, Map *captured, GError **error);

/* ahead.c: one of these comes before any other use of the links and the layers. */

/* Waits for the round under way. Gives the draft, if there is one. */
Draft *ahead_take(Vm *vm);

/* Drops the draft. Fails if a round does not end within seconds. */
bool ahead_cancel(Vm *vm, GError **error);

/* audit.c */

GArray *audit_digest_ram(Vm *vm, GError **error);
bool audit_compare(const GArray *digests, const Checkpoint *checkpoint, GError **error);
bool audit_ram(Vm *vm, const Checkpoint *checkpoint, GError **error);

/* devices.c: QEMU's state apart from RAM. The VM is paused for both. */

bool devices_prepare(Vm *vm, GError **error);
GBytes *devices_save(Vm *vm, GError **error);
bool devices_load(Vm *vm, GBytes *state, GError **error);

/* At any time after a load, which spares the next load a step. */
void devices_tidy(Vm *vm);

/* nic.c */

/* The guest's frames go nowhere until it runs again, on a new wire. */
void nic_unplug(const Vm *vm);

/* disk.c: the host side of the disk plugin. */

bool disk_start(Vm *vm, GError **error);
bool disk_connect(Vm *vm, int wait_ms, GError **error);
bool disk_ping(Vm *vm, GError **error);
bool disk_rebase(Vm *vm, const Checkpoint *base, uint64_t first_layer, GError **error);

/* The plugin flushes while the caller does other work. */
bool disk_begin_flush(Vm *vm, GError **error);
bool disk_end_flush(Vm *vm, GError **error);

/* layers.c: the files of disk layers. */

typedef struct {
    int fds[3];
    GThread *syncer;
} NewLayer;

/* Its names are synced in the background. layer_begin waits for that, unless layer_await has. */
NewLayer *layer_create(Vm *vm, GError **error);
bool layer_await(NewLayer *layer, GError **error);
void layer_close(NewLayer *layer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(NewLayer, layer_close)

/* Seals the working layer, and goes on in this one. */
bool layer_begin(Vm *vm, NewLayer *layer, GError **error);

/* The number after the last layer that exists. */
uint64_t layers_end(const Hypervisor *hypervisor, const VmRecord *record);

/* These take the layers from the record's first up to `end`. */
bool layers_apply(const Hypervisor *hypervisor, const VmRecord *record, uint64_t end,
                  CheckpointWriter *writer, GError **error);
void layers_remove(Hypervisor *hypervisor, const VmRecord *record, uint64_t end);

bool layers_remove_orphans(Hypervisor *hypervisor, GHashTable *recorded, GError **error);
