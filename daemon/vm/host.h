/* What this host can do, found out before libvirt or any thread starts. */
#pragma once

#include "daemon/config.h"

#include <sys/types.h>

typedef struct {
    bool kvm;
    gid_t kvm_group; /* 0 if anyone may use KVM */
    bool exact_tracking;
    char cpu[64]; /* for Machine */
} Host;

/* Whether each VM gets a user id of its own. */
bool host_isolates(const Config *config);

/* Also sees to it that no program that we start inherits a capability. */
bool host_probe(const Config *config, Host *host, GError **error);

/* libvirt probes QEMU anew at every start if root can use KVM and QEMU's user cannot. This lays
 * `blank`, a file that it makes, over the device for this process and its children. */
void host_hide_kvm(const char *blank);
