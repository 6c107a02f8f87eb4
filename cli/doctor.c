/* Probes the host with the daemon's own code, as a daemon with default settings would see it. */
#include "cli/invocation.h"
#include "cli/output.h"
#include "cli/sftp.h"
#include "cli/table.h"
#include "daemon/util/files.h"
#include "daemon/vm/host.h"

#include <pwd.h>
#include <sys/utsname.h>
#include <unistd.h>

#define OK "ok"
#define WARNING "warning"
#define FAILED "failed"

/* The default image and a few snapshots. */
#define COMFORTABLE_SPACE (4 * GIB)

typedef struct {
    Client *client;
    const char *state_dir; /* NULL for the default */
    const Config *config;
    Host host;
    json_t *status; /* NULL until the daemon has answered */
} Patient;

/* `remedy` is NULL if all is well. */
G_GNUC_PRINTF(3, 4)
static json_t *finding(const char *state, const char *remedy, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *detail = output_printable(text);
    return json_pack("{s:s, s:s, s:s?}", "state", state, "detail", detail, "remedy", remedy);
}

static json_t *check_kvm(Patient *patient)
{
    if (patient->host.kvm)
        return finding(OK, NULL, "guests run on KVM");
    return finding(
        WARNING,
        "Turn on VT-x or AMD-V in the firmware, or nested virtualization in a VM. Give "
        "/dev/kvm the group kvm and the mode 660, and unless you are root join that group.",
        "KVM cannot be used, so guests are emulated, and slow");
}

static json_t *check_page_tracking(Patient *patient)
{
    struct utsname system;
    uname(&system);
    if (patient->host.exact_tracking)
        return finding(OK, NULL, "exact, on Linux %s", system.release);
    return finding(WARNING,
                   "Boot Linux 6.7 or later, with userfaultfd. Debian 12 has one in "
                   "bookworm-backports.",
                   "not exact on Linux %s, so pauses grow with the RAM that a guest has written",
                   system.release);
}

static json_t *check_program(const char *name, const char *package)
{
    g_autofree char *path = g_find_program_in_path(name);
    g_autofree char *remedy = g_strconcat("As root, run: apt-get install ", package, NULL);
    return path ? finding(OK, NULL, "%s", path)
                : finding(FAILED, remedy, "%s is not on PATH", name);
}

static json_t *check_qemu(Patient *patient)
{
    return check_program("qemu-system-x86_64", "qemu-system-x86");
}

static json_t *check_nbdkit(Patient *patient)
{
    return check_program("nbdkit", "nbdkit");
}

static json_t *check_qemu_user(Patient *patient)
{
    if (getpwnam("libvirt-qemu"))
        return finding(OK, NULL, "libvirt-qemu exists");
    return finding(geteuid() == 0 ? FAILED : WARNING,
                   "As root, run: useradd --system --user-group libvirt-qemu",
                   "there is no user libvirt-qemu, which a daemon that runs as root needs");
}

static json_t *check_mount(Patient *patient)
{
    g_autoptr(GError) error = NULL;
    if (sftp_probe("/usr", &error))
        return finding(OK, NULL, "sftp-server runs confined");
    return finding(WARNING, SFTP_REMEDY, "--mount will be refused: %s", error->message);
}

static uint64_t room_for(const char *path)
{
    g_autofree char *parent = g_path_get_dirname(path);
    return access(path, F_OK) == 0 ? filesystem_free_bytes(path) : room_for(parent);
}

static json_t *check_disk(Patient *patient)
{
    g_autofree char *directory = g_canonicalize_filename(
        patient->state_dir ? patient->state_dir : patient->config->state_dir, NULL);
    uint64_t room = room_for(directory);
    g_autofree char *size = table_format_bytes((json_int_t)room);
    bool is_enough = room >= COMFORTABLE_SPACE;
    const char *shortage = room > patient->config->disk_reserve_mb * MIB ? WARNING : FAILED;
    return finding(is_enough ? OK : shortage,
                   is_enough ? NULL
                             : "Delete sandboxes or snapshots, or start cairnd with --state-dir on "
                               "a larger disk.",
                   "%s free for %s", size, directory);
}

static json_t *check_daemon(Patient *patient)
{
    g_autoptr(GError) error = NULL;
    if (!(patient->status = client_get(patient->client, "/v1/status", &error)))
        return finding(FAILED,
                       "Start cairnd. For one with a state directory of its own, give --state-dir.",
                       "%s", error->message);

    const char *url = client_endpoint(patient->client, NULL)->url;
    const char *state = record_text(patient->status, "state");
    if (g_str_equal(state, "operational"))
        return finding(OK, NULL, "cairnd %s at %s, on %s", record_text(patient->status, "version"),
                       url, record_text(patient->status, "accelerator"));
    if (record_is(status_component(patient->status, "store"), "state", "degraded"))
        return finding(FAILED, "Delete sandboxes or snapshots.", "the store at %s is full", url);
    return finding(FAILED, "Read cairnd's log, and restart it.", "%s is %s", url, state);
}

/* Only the daemon can try its privileges and the kernel's nftables. */
static json_t *check_network(Patient *patient)
{
    if (!patient->status)
        return finding(WARNING, "Mend the daemon first.", "not checked");
    if (record_is(patient->status, "network", "outbound"))
        return finding(OK, NULL, "guests have outbound access, behind a firewall");
    return finding(WARNING,
                   "Boot Linux 5.13 or later, with nftables, and restart cairnd with network=auto, "
                   "as root or as the packaged service.",
                   "guests get no network: %s", record_text(patient->status, "network_reason"));
}

static json_t *check_key(Patient *patient)
{
    if (!patient->status)
        return finding(WARNING, "Mend the daemon first.", "not checked");

    g_autoptr(GError) error = NULL;
    json_auto_t *caller = client_get(patient->client, "/v1/whoami", &error);
    if (!caller)
        return finding(
            FAILED,
            "Correct or unset CAIRN_API_KEY. At each start, cairnd leaves a valid key in "
            "client.env in its state directory.",
            "%s", error->message);
    return finding(OK, NULL, "valid, with the scope %s, from %s", record_text(caller, "scope"),
                   client_endpoint(patient->client, NULL)->key_source);
}

static const struct {
    const char *id;
    json_t *(*run)(Patient *patient);
} checks[] = {
    { "kvm", check_kvm },
    { "page-tracking", check_page_tracking },
    { "qemu", check_qemu },
    { "nbdkit", check_nbdkit },
    { "qemu-user", check_qemu_user },
    { "mount", check_mount },
    { "disk", check_disk },
    { "daemon", check_daemon },
    { "network", check_network },
    { "key", check_key },
};

static void print_findings(const json_t *findings)
{
    static const Column columns[] = {
        { "CHECK", "id" }, { "STATE", "state" }, { "DETAIL", "detail" }, { NULL }
    };
    table_print(columns, findings);

    size_t i;
    const json_t *found;
    json_array_foreach (findings, i, found)
        if (*record_text(found, "remedy"))
            printf("\nTo mend %s: %s\n", record_text(found, "id"), record_text(found, "remedy"));
}

bool handle_doctor(Invocation *call, GError **error)
{
    Patient patient = { call->client, endpoint_state_dir(invocation_option(call, OPTION_STATE_DIR)),
                        config_load((char *[]){ "cairnd", NULL }, error) };
    if (!patient.config || !host_probe(patient.config, &patient.host, error))
        return false;

    json_t *findings = json_array();
    json_auto_t *report = json_pack("{s:o}", "checks", findings);
    for (size_t i = 0; i < G_N_ELEMENTS(checks); i++) {
        json_t *found = checks[i].run(&patient);
        json_object_set_new(found, "id", json_string(checks[i].id));
        json_array_append_new(findings, found);
        if (record_is(found, "state", FAILED))
            call->exit_code = EXIT_FAILURE;
    }
    json_decref(patient.status);

    if (!invocation_print_json(call, report))
        print_findings(findings);
    return true;
}
