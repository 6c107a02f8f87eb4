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

static void let_go(Domain *domain)
{
    virConnectDomainEventDeregisterAny(domain->libvirt, domain->subscription);
    virDomainFree(domain->handle);
}

static void take_hold(Domain *domain, virDomainPtr handle)
{
    domain->handle = handle;
    g_atomic_pointer_set(&domain->libvirt, virDomainGetConnect(handle));
    domain->subscription =
        virConnectDomainEventRegisterAny(domain->libvirt, handle, VIR_DOMAIN_EVENT_ID_LIFECYCLE,
                                         VIR_DOMAIN_EVENT_CALLBACK((void (*)(void))note_event),
                                         g_atomic_rc_box_acquire(domain), g_atomic_rc_box_release);
    if (domain->subscription < 0)
        g_atomic_rc_box_release(domain);
}

static Domain *domain_new(Hypervisor *hypervisor, virDomainPtr handle)
{
    Domain *domain = g_atomic_rc_box_new(Domain);
    *domain = (Domain){ .hypervisor = hypervisor };
    take_hold(domain, handle);
    return domain;
}

/* Reports a failed call, unless libvirtd died under it: then the next one should be asked. */
static bool deserves_retry(virConnectPtr libvirt, const char *what, GError **error)
{
    g_autoptr(GError) failure = NULL;
    fail_libvirt(&failure, what);
    if (virConnectIsAlive(libvirt) != 1)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static virDomainPtr look_up(Hypervisor *hypervisor, const char *name, GError **error)
{
    for (;;) {
        g_autoptr(virConnect) libvirt = connection_get(hypervisor->connection, error);
        virDomainPtr handle = libvirt ? virDomainLookupByName(libvirt, name) : NULL;
        if (handle || !libvirt || !deserves_retry(libvirt, "QEMU is gone", error))
            return handle;
    }
}

/* A handle dies with the libvirtd that gave it. */
static bool renew_handle(Domain *domain, GError **error)
{
    if (virConnectIsAlive(domain->libvirt) == 1)
        return true;
    virDomainPtr handle = look_up(domain->hypervisor, virDomainGetName(domain->handle), error);
    if (!handle)
        return false;
    let_go(domain);
    take_hold(domain, handle);
    return true;
}

/* The embedded driver keeps a log for each domain, in memory, for ever. */
static void remove_log(Hypervisor *hypervisor, const char *name)
{
    g_autofree char *path = g_strdup_printf("%s/lv/log/qemu/%s.log", hypervisor->runtime_dir, name);
    tree_remove(path);
}

Domain *domain_start(Hypervisor *hypervisor, const DomainPlan *plan, GError **error)
{
    g_autoptr(virConnect) libvirt = connection_get(hypervisor->connection, error);
    if (!libvirt)
        return NULL;

    g_autofree char *xml = domain_xml(plan);
    virDomainPtr handle = virDomainCreateXML(libvirt, xml, VIR_DOMAIN_START_PAUSED);
    if (!handle) {
        fail_libvirt(error, "cannot start QEMU");
        remove_log(hypervisor, plan->name);
        return NULL;
    }
    return domain_new(hypervisor, handle);
}

Domain *domain_find(Hypervisor *hypervisor, const char *name, GError **error)
{
    virDomainPtr handle = look_up(hypervisor, name, error);
    return handle ? domain_new(hypervisor, handle) : NULL;
}

GStrv domain_list(Hypervisor *hypervisor, GError **error)
{
    g_autoptr(virConnect) libvirt = connection_get(hypervisor->connection, error);
    if (!libvirt)
        return NULL;

    g_autofree virDomainPtr *handles = NULL;
    int count = virConnectListAllDomains(libvirt, &handles, 0);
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
    if (renew_handle(domain, NULL))
        virDomainDestroy(domain->handle);
    remove_log(domain->hypervisor, virDomainGetName(domain->handle));
    let_go(domain);
    g_atomic_rc_box_release(domain);
}

void domain_destroy(Domain *domain)
{
    hypervisor_defer(domain->hypervisor, finish_destroying, domain);
}

/* A command may thus run twice. Each of ours then has the same effect, or is refused. */
static char *ask_qemu(Domain *domain, const char *command, const char *request, GError **error)
{
    while (renew_handle(domain, error)) {
        char *reply = NULL;
        g_atomic_int_set(&domain->command_started, (gint)(g_get_monotonic_time() / G_USEC_PER_SEC));
        int status = virDomainQemuMonitorCommand(domain->handle, request, &reply, 0);
        g_atomic_int_set(&domain->command_started, 0);
        if (status == 0 || !deserves_retry(domain->libvirt, command, error))
            return reply;
    }
    return NULL;
}

bool domain_command(Domain *domain, const char *command, json_t *arguments, json_t **result,
                    GError **error)
{
    json_auto_t *request = json_pack("{s:s, s:o*}", "execute", command, "arguments", arguments);
    g_autofree char *request_text = json_dumps(request, JSON_COMPACT);
    g_autofree char *reply_text = ask_qemu(domain, command, request_text, error);
    if (!reply_text)
        return false;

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

bool domain_may_be_stalled(const Domain *domain)
{
    return g_atomic_int_get(&domain->waits_for_disk) ||
           connection_was_replaced(domain->hypervisor->connection,
                                   g_atomic_pointer_get(&domain->libvirt));
}
