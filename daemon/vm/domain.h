/* One transient libvirt domain. */
#pragma once

#include "daemon/vm/domain_xml.h"
#include "daemon/vm/hypervisor.h"

#include <jansson.h>

typedef struct {
    Hypervisor *hypervisor;
    virDomainPtr handle;
    int subscription;

    /* Atomic, for other threads to read. */
    virConnectPtr libvirt; /* that `handle` came from, and keeps from being freed */
    gint powered_off;
    gint waits_for_disk;
    gint command_started; /* in monotonic seconds; 0 while no command is under way */
} Domain;

/* Starts it paused. */
Domain *domain_start(Hypervisor *hypervisor, const DomainPlan *plan, GError **error);
Domain *domain_find(Hypervisor *hypervisor, const char *name, GError **error);

/* The names of all the domains that carry our prefix. */
GStrv domain_list(Hypervisor *hypervisor, GError **error);

/* Frees it. libvirt takes its time to notice even a dead QEMU, so this ends in the background. */
void domain_destroy(Domain *domain);

/* Runs a QMP command. Takes over `arguments`; both it and `result` may be NULL. */
bool domain_command(Domain *domain, const char *command, json_t *arguments, json_t **result,
                    GError **error);
bool domain_pause(Domain *domain, GError **error);
bool domain_resume(Domain *domain, GError **error);

/* Whether it paused for want of disk, or may have been left paused while libvirtd was away.
 * Resuming it settles both. Any thread may ask. */
bool domain_may_be_stalled(const Domain *domain);
