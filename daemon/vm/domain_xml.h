#pragma once

#include "daemon/vm/machine.h"

#include <sys/types.h>

/* The files in a VM's directory. */
#define VM_AGENT_SOCKET "agent"
#define VM_RAM_SOCKET "ram"
#define VM_NBD_SOCKET "nbd"
#define VM_DISK_SOCKET "disk"
#define VM_NIC_SOCKET "nic"
#define VM_WIRE_SOCKET "wire"
#define VM_SAVED_DEVICES "saved"
#define VM_DEVICES_TO_LOAD "load.qcow2"

typedef struct {
    const char *name;
    const Machine *machine;
    const char *directory;
    const char *kernel;
    const char *initrd;
    const char *ram_helper;
    bool exact_tracking;
    uid_t uid; /* 0 to leave the user to libvirt */
    gid_t gid;
} DomainPlan;

char *domain_xml(const DomainPlan *plan);
