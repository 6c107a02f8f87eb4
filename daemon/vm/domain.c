#include "daemon/vm/domain.h"

#include "daemon/util/files.h"

#include <libvirt/libvirt-qemu.h>
#include <libvirt/virterror.h>

static int note_event(virConnectPtr libvirt, virDomainPtr handle, int event, int detail, void *data)
{
    Domain *domain = data;
    if (event == VIR_DOMAIN_EVENT_SHUTDOWN && detail == VIR_DOMAIN_EVENT_SHUTDOWN_GUEST)
        g_atomic_int_set(&domain->powered_off, true);
    if (event == VIR_DOMAIN_EVENT_SUSPENDED && detail == VIR_DOMAIN_EVENT_SUSPENDED_IOERROR)
        g_atomic_int_set(&domain->waits_for_disk, true);
    return 0;
}

static Domain *domain_new(Hypervisor *hypervisor, virDomainPtr handle)
{
    Domain *domain = g_atomic_rc_box_new(Domain);
    *domain = (Domain){ .hypervisor = hypervisor, .handle = handle };
    domain->subscription =
        virConnectDomainEventRegisterAny(hypervisor->libvirt, handle, VIR_DOMAIN_EVENT_ID_LIFECYCLE,
                                         VIR_DOMAIN_EVENT_CALLBACK((void (*)(void))note_event),
                                         g_atomic_rc_box_acquire(domain), g_atomic_rc_box_release);
    if (domain->subscription < 0)
        g_atomic_rc_box_release(domain);
    return domain;
}

/* The embedded driver keeps a log for each domain, in memory, for ever. */
static void remove_log(Hypervisor *hypervisor, const char *name)
{
    g_autofree char *path = g_strdup_printf("%s/lv/log/qemu/%s.log", hypervisor->runtime_dir, name);
    tree_remove(path);
}

Domain *domain_start(Hypervisor *hypervisor, const DomainPlan *plan, GError **error)
{
    g_autofree char *xml = domain_xml(plan);
    virDomainPtr handle = virDomainCreateXML(hypervisor->libvirt, xml, VIR_DOMAIN_START_PAUSED);
    if (!handle) {
        fail_libvirt(error, "cannot start QEMU");
        remove_log(hypervisor, plan->name);
        return NULL;
    }
    return domain_new(hypervisor, handle);
}

Domain *domain_find(Hypervisor *hypervisor, const char *name, GError **error)
{
    virDomainPtr handle = virDomainLookupByName(hypervisor->libvirt, name);
    if (!handle) {
        fail_libvirt(error, "QEMU is gone");
        return NULL;
    }
    return domain_new(hypervisor, handle);
}

GStrv domain_list(Hypervisor *hypervisor, GError **error)
{
    g_autofree virDomainPtr *handles = NULL;
    int count = virConnectListAllDomains(hypervisor->libvirt, &handles, 0);
    if (count < 0) {
        fail_libvirt(error, "cannot list domains");
        return NULL;
    }

    g_autofree char *prefix = g_strconcat(hypervisor->prefix, "-", NULL);
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    for (int i = 0; i < count; i++) {
        if (g_str_has_prefix(virDomainGetName(handles[i]), prefix))
            g_strv_builder_add(names, virDomainGetName(handles[i]));
        virDomainFree(handles[i]);
    }
    return g_strv_builder_end(names);
}

static void finish_destroying(gpointer data)
{
    Domain *domain = data;
    virConnectDomainEventDeregisterAny(domain->hypervisor->libvirt, domain->subscription);
    virDomainDestroy(domain->handle);
    remove_log(domain->hypervisor, virDomainGetName(domain->handle));
    virDomainFree(domain->handle);
    g_atomic_rc_box_release(domain);
}

void domain_destroy(Domain *domain)
{
    hypervisor_defer(domain->hypervisor, finish_destroying, domain);
}

bool domain_command(Domain *domain, const char *command, json_t *arguments, json_t **result,
                    GError **error)
{
    json_auto_t *request = json_pack("{s:s, s:o*}", "execute", command, "arguments", arguments);
    g_autofree char *request_text = json_dumps(request, JSON_COMPACT);
    g_autofree char *reply_text = NULL;

    g_atomic_int_set(&domain->command_started, (gint)(g_get_monotonic_time() / G_USEC_PER_SEC));
    int status = virDomainQemuMonitorCommand(domain->handle, request_text, &reply_text, 0);
    g_atomic_int_set(&domain->command_started, 0);
    if (status < 0)
        return fail_libvirt(error, command);

    json_auto_t *reply = json_loads(reply_text, 0, NULL);
    json_t *returned = json_object_get(reply, "return");
    if (!returned) {
        const char *why = "no reason given";
        json_unpack(reply, "{s:{s:s}}", "error", "desc", &why);
        return fail(error, ERROR_NODE, "QEMU refused %s: %.200s", command, why);
    }
    if (result)
        *result = json_incref(returned);
    return true;
}

/* libvirt's own calls would save the domain's status once more, inside the pause. It learns of
 * these from QEMU's events. */
bool domain_pause(Domain *domain, GError **error)
{
    return domain_command(domain, "stop", NULL, NULL, error);
}

bool domain_resume(Domain *domain, GError **error)
{
    g_atomic_int_set(&domain->waits_for_disk, false);
    return domain_command(domain, "cont", NULL, NULL, error);
}
