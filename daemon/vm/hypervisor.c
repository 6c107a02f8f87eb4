#include "daemon/vm/hypervisor.h"

#include "daemon/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <libvirt/virterror.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#define QEMU_USER "libvirt-qemu"
#define CHORE_THREADS 8

/* From this version on, loading into a paused emulated VM may keep stale translated code. */
#define QEMU_KEEPS_TRANSLATIONS 10002000

/* One emulator never lets its cycle counter run back, so a rewound guest sees it leap ahead.
 * Linux's timekeeping overflows on a leap of many minutes. */
#define LONGEST_EMULATED_REWIND G_TIME_SPAN_MINUTE

static const char qemu_conf[] = "stdio_handler = \"file\"\n"
                                "namespaces = []\n"
                                "cgroup_controllers = []\n"
                                "security_driver = \"none\"\n"
                                "remember_owner = 0\n";

typedef struct {
    GDestroyNotify run;
    gpointer data;
} Chore;

static void run_chore(gpointer data, gpointer unused)
{
    g_autofree Chore *chore = data;
    chore->run(chore->data);
}

void hypervisor_defer(Hypervisor *hypervisor, GDestroyNotify chore, gpointer data)
{
    g_thread_pool_push(hypervisor->chores, g_memdup2(&(Chore){ chore, data }, sizeof(Chore)), NULL);
}

/* A copy of a state directory has the same store id, and must not claim the original's domains. */
static bool make_directories(Hypervisor *hypervisor, const char *store_id, GError **error)
{
    struct stat layers;
    hypervisor->layers_dir = g_build_filename(hypervisor->config->state_dir, "layers", NULL);
    if (!directory_ensure(hypervisor->layers_dir, 0700, error))
        return false;
    if (stat(hypervisor->layers_dir, &layers) < 0)
        return fail_errno(error, "cannot examine %s", hypervisor->layers_dir);

    hypervisor->prefix = g_strdup_printf("cairn-%s-%jx", store_id, (uintmax_t)layers.st_ino);
    hypervisor->runtime_dir =
        g_build_filename(hypervisor->config->runtime_dir, hypervisor->prefix, NULL);
    hypervisor->vms_dir = g_build_filename(hypervisor->runtime_dir, "vm", NULL);
    mode_t mode = host_isolates(hypervisor->config) ? 0711 : 0700;
    return directory_ensure(hypervisor->runtime_dir, mode, error) &&
           directory_ensure(hypervisor->vms_dir, 0711, error);
}

/* The build or install directory may be closed to other users, and may change under us. */
static char *publish_helper(const Config *config, const char *name, GError **error)
{
    g_autofree char *source = g_build_filename(config->program_dir, name, NULL);
    g_autoptr(GBytes) code = file_map(source, error);
    if (!code)
        return NULL;

    g_autofree char *digest = g_compute_checksum_for_bytes(G_CHECKSUM_SHA256, code);
    g_autofree char *directory = g_build_filename(config->cache_dir, "helpers", NULL);
    g_autofree char *path = g_strdup_printf("%s/%.16s-%s", directory, digest, name);
    if (!directory_ensure(directory, 0755, error) ||
        (!g_file_test(path, G_FILE_TEST_EXISTS) &&
         !file_replace(path, g_bytes_get_data(code, NULL), g_bytes_get_size(code), 0644, error)))
        return NULL;
    return g_steal_pointer(&path);
}

/* Probing QEMU takes libvirt seconds, so what it learns outlasts the runtime directory. */
static bool keep_capabilities(const Config *config, const char *root, GError **error)
{
    g_autofree char *kept = g_build_filename(config->cache_dir, "capabilities", NULL);
    g_autofree char *cache = g_build_filename(root, "cache", "qemu", NULL);
    g_autofree char *link = g_build_filename(cache, "capabilities", NULL);

    return directory_ensure(kept, 0700, error) && directory_ensure(cache, 0700, error) &&
           (symlink(kept, link) == 0 || errno == EEXIST ||
            fail_errno(error, "cannot create %s", link));
}

static char *prepare_embedded_driver(Hypervisor *hypervisor, GError **error)
{
    if (!getpwnam(QEMU_USER) && geteuid() == 0) {
        fail(error, ERROR_NODE,
             "libvirt needs the user " QEMU_USER "; run deploy/install-packages");
        return NULL;
    }

    g_autofree char *root = g_build_filename(hypervisor->runtime_dir, "lv", NULL);
    g_autofree char *etc = g_build_filename(root, "etc", NULL);
    g_autofree char *conf = g_build_filename(etc, "qemu.conf", NULL);
    g_autofree char *blank = g_build_filename(etc, "no-kvm", NULL);
    if (!directory_ensure(root, 0711, error) || !directory_ensure(etc, 0700, error) ||
        !file_replace(conf, qemu_conf, strlen(qemu_conf), 0600, error) ||
        !keep_capabilities(hypervisor->config, root, error))
        return NULL;
    if (!hypervisor->host.kvm)
        host_hide_kvm(blank);

    g_autofree char *escaped = g_uri_escape_string(root, "/", FALSE);
    return g_strconcat("qemu:///embed?root=", escaped, NULL);
}

static bool connect_libvirt(Hypervisor *hypervisor, GError **error)
{
    const char *configured = hypervisor->config->libvirt_uri;
    g_autofree char *uri =
        configured ? g_strdup(configured) : prepare_embedded_driver(hypervisor, error);
    hypervisor->connection = uri ? connection_open(uri, error) : NULL;
    return hypervisor->connection != NULL;
}

static char *query_capabilities(const Host *host, virConnectPtr libvirt, const char *machine_type)
{
    return virConnectGetDomainCapabilities(libvirt, NULL, "x86_64", machine_type,
                                           host->kvm ? "kvm" : "qemu", 0);
}

static bool identify_qemu(Hypervisor *hypervisor, GError **error)
{
    g_autoptr(virConnect) libvirt = connection_get(hypervisor->connection, error);
    if (!libvirt)
        return false;

    unsigned long version;
    g_autofree char *capabilities = query_capabilities(&hypervisor->host, libvirt, "pc");
    if (!capabilities || virConnectGetVersion(libvirt, &version) < 0)
        return fail_libvirt(error, "libvirt has no usable QEMU");

    struct stat qemu;
    g_auto(GStrv) found = g_regex_split_simple("<path>(.*?)</path>.*?<machine>(.*?)</machine>",
                                               capabilities, G_REGEX_DOTALL, 0);
    if (g_strv_length(found) < 3 || stat(found[1], &qemu) < 0)
        return fail(error, ERROR_NODE, "libvirt names no QEMU program and machine type");

    g_strlcpy(hypervisor->machine_type, found[2], sizeof hypervisor->machine_type);
    hypervisor->longest_rewind = hypervisor->host.kvm                ? G_MAXINT64
                                 : version < QEMU_KEEPS_TRANSLATIONS ? LONGEST_EMULATED_REWIND
                                                                     : 0;
    g_autofree char *parts = g_strdup_printf(
        "%lu %jd %jd %s %s %d %d", version, (intmax_t)qemu.st_size, (intmax_t)qemu.st_mtime,
        strrchr(hypervisor->ram_helper, '/'), strrchr(hypervisor->disk_plugin, '/'),
        hypervisor->host.kvm, hypervisor->host.exact_tracking);
    hypervisor->build = g_compute_checksum_for_string(G_CHECKSUM_SHA256, parts, -1);
    return true;
}

Hypervisor *hypervisor_open(const Config *config, Store *store, const char *store_id,
                            GError **error)
{
    static Hypervisor hypervisor;
    hypervisor = (Hypervisor){ .config = config, .store = store };
    if (!host_probe(config, &hypervisor.host, error) ||
        !make_directories(&hypervisor, store_id, error) ||
        !(hypervisor.ram_helper = publish_helper(config, "cairn-ram.so", error)) ||
        !(hypervisor.disk_plugin = publish_helper(config, "cairn-disk.so", error)) ||
        !connect_libvirt(&hypervisor, error) || !identify_qemu(&hypervisor, error))
        return NULL;

    hypervisor.uids = g_hash_table_new(NULL, NULL);
    hypervisor.gateway = gateway_open(config, hypervisor.runtime_dir, hypervisor.prefix);
    hypervisor.chores = g_thread_pool_new(run_chore, NULL, CHORE_THREADS, FALSE, NULL);
    hypervisor.launch_turns = g_async_queue_new();
    for (guint i = 0; i < 2 * g_get_num_processors(); i++)
        g_async_queue_push(hypervisor.launch_turns, &hypervisor);
    return &hypervisor;
}

void hypervisor_close(Hypervisor *hypervisor)
{
    g_thread_pool_free(hypervisor->chores, FALSE, TRUE);
    if (rmdir(hypervisor->vms_dir) == 0)
        tree_remove(hypervisor->runtime_dir);
}

Machine hypervisor_machine(const Hypervisor *hypervisor, MachineSize size, const char *boot)
{
    Machine machine = { .size = size };
    g_strlcpy(machine.type, hypervisor->machine_type, sizeof machine.type);
    g_strlcpy(machine.accelerator, hypervisor->host.kvm ? "kvm" : "tcg",
              sizeof machine.accelerator);
    g_strlcpy(machine.cpu, hypervisor->host.cpu, sizeof machine.cpu);
    g_strlcpy(machine.boot, boot, sizeof machine.boot);
    return machine;
}

static bool refuse(GError **error, const char *what, const char *needed, const char *present)
{
    return fail(error, ERROR_INVALID_STATE,
                "this host cannot load that RAM: it needs the %s %s, and the host has %s; with "
                "\"cold\", a start, a load or a pull boots its disk instead",
                what, needed, present);
}

bool hypervisor_can_run(Hypervisor *hypervisor, const Machine *machine, GError **error)
{
    Machine ours = hypervisor_machine(hypervisor, machine->size, machine->boot);
    if (!g_str_equal(machine->accelerator, ours.accelerator))
        return refuse(error, "accelerator", machine->accelerator, ours.accelerator);
    if (!g_str_equal(machine->cpu, ours.cpu))
        return refuse(error, "CPU model", machine->cpu, ours.cpu);

    /* A rewind that began without libvirt would cost the sandbox its VM. */
    g_autoptr(virConnect) libvirt = connection_get(hypervisor->connection, error);
    if (!libvirt || g_str_equal(machine->type, ours.type))
        return libvirt != NULL;
    g_autofree char *capabilities = query_capabilities(&hypervisor->host, libvirt, machine->type);
    return capabilities || refuse(error, "machine type", machine->type, ours.type);
}

char *hypervisor_boot_file(const Hypervisor *hypervisor, const Machine *machine, Part part)
{
    return g_strdup_printf("%s/%s.%s", hypervisor->runtime_dir, machine->boot,
                           part == PART_KERNEL ? "kernel" : "initrd");
}

static bool extract_boot_file(Hypervisor *hypervisor, const Checkpoint *checkpoint,
                              const Machine *machine, Part part, GError **error)
{
    g_autofree char *path = hypervisor_boot_file(hypervisor, machine, part);
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        return true;
    g_autoptr(GBytes) bytes = checkpoint_read_all(checkpoint, part, error);
    return bytes &&
           file_replace(path, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0644, error);
}

bool hypervisor_prepare(Hypervisor *hypervisor, const Checkpoint *checkpoint, Machine *machine,
                        GError **error)
{
    return machine_parse(checkpoint->manifest.machine, machine, NULL, error) &&
           hypervisor_can_run(hypervisor, machine, error) && checkpoint_verify(checkpoint, error) &&
           extract_boot_file(hypervisor, checkpoint, machine, PART_KERNEL, error) &&
           extract_boot_file(hypervisor, checkpoint, machine, PART_INITRD, error);
}
