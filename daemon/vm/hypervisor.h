/* What all VMs share. Lives as long as the process. */
#pragma once

#include "daemon/store/checkpoint.h"
#include "daemon/vm/connection.h"
#include "daemon/vm/gateway.h"
#include "daemon/vm/host.h"
#include "daemon/vm/machine.h"

typedef struct {
    const Config *config;
    Store *store;
    Host host;
    Connection *connection;
    char machine_type[64];
    char *build;              /* changes with QEMU and with the helpers */
    GTimeSpan longest_rewind; /* going further back takes a new VM */

    char *prefix;      /* of our domains' names */
    char *runtime_dir; /* sockets and scratch files; gone after the host restarts */
    char *vms_dir;
    char *layers_dir;
    char *ram_helper; /* copies that QEMU's and nbdkit's users can read */
    char *disk_plugin;

    Gateway *gateway;
    GThreadPool *chores;
    GAsyncQueue *launch_turns;
    GMutex lock;
    GHashTable *uids;
} Hypervisor;

/* Call before any thread starts. */
Hypervisor *hypervisor_open(const Config *config, Store *store, const char *store_id,
                            GError **error);

/* Finishes the chores. If no domain is left, also removes the runtime directory. */
void hypervisor_close(Hypervisor *hypervisor);

/* The machine that this host would build today. */
Machine hypervisor_machine(const Hypervisor *hypervisor, MachineSize size, const char *boot);

bool hypervisor_can_run(Hypervisor *hypervisor, const Machine *machine, GError **error);

/* Makes sure, changing nothing, that a checkpoint is intact and that this host can run it. */
bool hypervisor_prepare(Hypervisor *hypervisor, const Checkpoint *checkpoint, Machine *machine,
                        GError **error);
char *hypervisor_boot_file(const Hypervisor *hypervisor, const Machine *machine, Part part);

/* Runs slow cleaning up in the background. */
void hypervisor_defer(Hypervisor *hypervisor, GDestroyNotify chore, gpointer data);
