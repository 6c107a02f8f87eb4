/* How VMs come and go. */
#include "daemon/util/fault.h"
#include "daemon/util/files.h"
#include "daemon/util/random.h"
#include "daemon/vm/internal.h"

#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

/* Longer than any flush of the disk, for which a pause waits. */
#define STUCK_AFTER_S 150

static bool claim_uid(Hypervisor *hypervisor, uid_t uid)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&hypervisor->lock);
    return g_hash_table_add(hypervisor->uids, GUINT_TO_POINTER(uid));
}

/* Starting at random keeps an id from being used again soon, or by another daemon. */
bool vm_claim_uid(Hypervisor *hypervisor, uid_t *uid, GError **error)
{
    const Config *config = hypervisor->config;
    guint start = (guint)g_random_int_range(0, config->uid_count);
    for (guint i = 0; i < (guint)config->uid_count; i++) {
        *uid = (uid_t)config->first_uid + (start + i) % (guint)config->uid_count;
        if (claim_uid(hypervisor, *uid))
            return true;
    }
    return fail(error, ERROR_NODE_FULL, "all user ids for sandboxes are in use; raise uid-count");
}

void vm_release_uid(Hypervisor *hypervisor, uid_t uid)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&hypervisor->lock);
    g_hash_table_remove(hypervisor->uids, GUINT_TO_POINTER(uid));
}

/* A VM's name begins with its user id, in hexadecimal. */
static Vm *vm_new(Hypervisor *hypervisor, const VmRecord *record)
{
    Vm *vm = g_new(Vm, 1);
    *vm = (Vm){ .hypervisor = hypervisor,
                .record = *record,
                .audited = hypervisor->config->audit,
                .directory = g_build_filename(hypervisor->vms_dir, record->name, NULL),
                .uid = (uid_t)g_ascii_strtoull(record->name, NULL, 16) };
    vm->gid = hypervisor->host.kvm_group ? hypervisor->host.kvm_group : vm->uid;
    g_autofree char *agent = g_build_filename(vm->directory, VM_AGENT_SOCKET, NULL);
    vm->channel = channel_new(agent);
    return vm;
}

static char *domain_name(const Vm *vm)
{
    return g_strconcat(vm->hypervisor->prefix, "-", vm->record.name, NULL);
}

static bool start_qemu(Vm *vm, GError **error)
{
    Hypervisor *hypervisor = vm->hypervisor;
    g_autofree char *name = domain_name(vm);
    g_autofree char *kernel = hypervisor_boot_file(hypervisor, &vm->machine, PART_KERNEL);
    g_autofree char *initrd = hypervisor_boot_file(hypervisor, &vm->machine, PART_INITRD);
    DomainPlan plan = { .name = name,
                        .machine = &vm->machine,
                        .directory = vm->directory,
                        .kernel = kernel,
                        .initrd = initrd,
                        .ram_helper = hypervisor->ram_helper,
                        .exact_tracking = hypervisor->host.exact_tracking,
                        .uid = vm->uid,
                        .gid = vm->gid };
    vm->domain = domain_start(hypervisor, &plan, error);
    /* Even after a failure, so that vm_kill can end a QEMU that a dying libvirtd left behind. */
    return ram_connect(vm, vm->domain ? error : NULL) && vm->domain;
}

static bool give_directory(const Vm *vm, uid_t owner, GError **error)
{
    return !vm->uid || chown(vm->directory, owner, (gid_t)-1) == 0 ||
           fail_errno(error, "cannot hand %s to user %u", vm->directory, owner);
}

/* The processes own the directory only while they make their sockets, before any guest runs. */
static bool start_processes(Vm *vm, GError **error)
{
    return directory_ensure(vm->directory, 0700, error) && give_directory(vm, vm->uid, error) &&
           disk_start(vm, error) && fault_point("launch.disk", error) && start_qemu(vm, error) &&
           give_directory(vm, geteuid(), error) && directory_ensure(vm->directory, 0711, error) &&
           devices_prepare(vm, error);
}

Vm *vm_launch(Hypervisor *hypervisor, const Machine *machine, GError **error)
{
    uid_t uid = 0;
    if (host_isolates(hypervisor->config) && !vm_claim_uid(hypervisor, &uid, error))
        return NULL;

    VmRecord record = { .first_layer = 0 };
    g_autofree char *unique = random_name("-", 10);
    g_snprintf(record.name, sizeof record.name, "%x%s", uid, unique);
    g_autoptr(Vm) vm = vm_new(hypervisor, &record);
    vm->machine = *machine;

    gpointer turn = g_async_queue_pop(hypervisor->launch_turns);
    bool started = start_processes(vm, error);
    g_async_queue_push(hypervisor->launch_turns, turn);
    return started ? g_steal_pointer(&vm) : NULL;
}

/* Takes hold of whatever is still there, even after a failure, so that vm_kill can end it. */
static bool find_processes(Vm *vm, GError **error)
{
    g_autofree char *name = domain_name(vm);
    claim_uid(vm->hypervisor, vm->uid);
    bool found = ram_connect(vm, error);
    found = disk_connect(vm, 0, found ? error : NULL) && found;
    vm->domain = domain_find(vm->hypervisor, name, found ? error : NULL);
    return found && vm->domain;
}

Vm *vm_adopt(Hypervisor *hypervisor, const VmRecord *record, Checkpoint *base, GError **error)
{
    Vm *vm = vm_new(hypervisor, record);
    vm->base = checkpoint_ref(base);
    vm->next_layer = layers_end(hypervisor, record);
    vm->lists_load_job = true;
    if (find_processes(vm, error) &&
        machine_parse(base->manifest.machine, &vm->machine, NULL, error))
        return vm;
    vm_kill(vm);
    return NULL;
}

void vm_kill(Vm *vm)
{
    /* A round of writing ahead may be waiting for either process. */
    while (!ahead_cancel(vm, NULL))
        vm_abort(vm);
    channel_disconnect(vm->channel, ERROR_NODE, "the sandbox's VM ended");
    channel_unref(vm->channel);
    g_clear_pointer(&vm->ram, link_kill);
    g_clear_pointer(&vm->disk, link_kill);
    g_clear_pointer(&vm->domain, domain_destroy);
    g_clear_pointer(&vm->base, checkpoint_release);
    tree_remove(vm->directory);

    vm_release_uid(vm->hypervisor, vm->uid);
    g_free(vm->directory);
    g_free(vm);
}

void vm_destroy(Vm *vm)
{
    Hypervisor *hypervisor = vm->hypervisor;
    VmRecord record = vm->record;
    vm_kill(vm);
    vm_remove_layers(hypervisor, &record);
}

static void remove_unless_running(Hypervisor *hypervisor, const char *name, GHashTable *running)
{
    if (g_hash_table_contains(running, name))
        return;
    VmRecord record = { .first_layer = 0 };
    g_strlcpy(record.name, name, sizeof record.name);
    Vm *vm = vm_new(hypervisor, &record);
    find_processes(vm, NULL);
    vm_kill(vm);
}

bool vm_remove_orphans(Hypervisor *hypervisor, GHashTable *running, GHashTable *recorded,
                       GError **error)
{
    g_auto(GStrv) directories = directory_list(hypervisor->vms_dir, error);
    g_auto(GStrv) domains = directories ? domain_list(hypervisor, error) : NULL;
    if (!domains)
        return false;

    for (char **name = directories; *name; name++)
        remove_unless_running(hypervisor, *name, running);
    for (char **domain = domains; *domain; domain++) {
        const char *name = *domain + strlen(hypervisor->prefix) + 1;
        if (!g_strv_contains((const char *const *)directories, name))
            remove_unless_running(hypervisor, name, running);
    }
    return layers_remove_orphans(hypervisor, recorded, error);
}

bool vm_ping(Vm *vm, GError **error)
{
    return ram_ping(vm, error) && disk_ping(vm, error);
}

bool vm_answers(Vm *vm)
{
    return vm_ping(vm, NULL);
}

const Machine *vm_machine(const Vm *vm)
{
    return &vm->machine;
}

Channel *vm_channel(const Vm *vm)
{
    return vm->channel;
}

const char *vm_cause_of_death(const Vm *vm)
{
    if (g_atomic_int_get(&vm->domain->powered_off))
        return "the guest powered off";
    if (!link_is_alive(vm->ram))
        return "QEMU ended unexpectedly";
    return link_is_alive(vm->disk) ? NULL : "the disk server ended unexpectedly";
}

bool vm_may_be_stalled(const Vm *vm)
{
    return domain_may_be_stalled(vm->domain);
}

uint64_t vm_private_bytes(const Vm *vm)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/status", vm->ram->pid);
    return proc_read_bytes(path, "\nRssAnon:");
}

void vm_kill_if_stuck(const Vm *vm)
{
    gint started = g_atomic_int_get(&vm->domain->command_started);
    if (started && g_get_monotonic_time() / G_USEC_PER_SEC - started > STUCK_AFTER_S)
        link_signal(vm->ram, SIGKILL);
}

void vm_abort(const Vm *vm)
{
    link_signal(vm->ram, SIGKILL);
    link_signal(vm->disk, SIGKILL);
}
