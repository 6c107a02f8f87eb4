#include "tests/fuzz/support/host.h"

#include "api/server.h"
#include "daemon/ops/internal.h"
#include "daemon/util/files.h"
#include "daemon/vm/image.h"
#include "daemon/vm/internal.h"
#include "tests/fuzz/support/port.h"
#include "tests/unit/support/model.h"

#include <net/if.h>
#include <sched.h>
#include <spawn.h>
#include <sqlite3.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

/* The linker sends the daemon's calls of `name` here; meson.build lists them. */
#define IN_PLACE_OF(name) extern __typeof__(name) pretend_##name __asm__("__wrap_" #name);

static const char *const records[] = {
#include "records.inc"
};

static Hypervisor hypervisor = { .machine_type = "pc", .build = "", .layers_dir = "layers" };
static Service *service;
static Checkpoint *checkpoint;
static sqlite3 *live_records;
static sqlite3 *first_records;

static struct {
    Vm vm;
    Port *port;
    Input answers;
    GThread *thread;
} guest;

/* A request can name any host, so the only network is a loopback of our own. */
static void leave_the_network(void)
{
    MUST(unshare(CLONE_NEWNET | (geteuid() ? CLONE_NEWUSER : 0)) == 0);
    auto_fd int fd = socket(AF_INET, SOCK_DGRAM, 0);
    MUST(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }) == 0);
}

pid_t fork(void)
{
    errno = EPERM;
    return -1;
}

int posix_spawn(pid_t *pid, const char *path, const posix_spawn_file_actions_t *file_actions,
                const posix_spawnattr_t *attrp, char *const argv[], char *const envp[])
{
    return EPERM;
}
__typeof__(posix_spawn) posix_spawnp __attribute__((alias("posix_spawn")));

IN_PLACE_OF(hypervisor_open)
Hypervisor *pretend_hypervisor_open(const Config *config, Store *store, const char *store_id,
                                    GError **error)
{
    hypervisor.config = config;
    hypervisor.store = store;
    return &hypervisor;
}

int virConnectIsAlive(virConnectPtr conn)
{
    return 0;
}

IN_PLACE_OF(image_fingerprint)
char *pretend_image_fingerprint(const Config *config, GError **error)
{
    return g_strdup("fingerprint");
}

IN_PLACE_OF(recover)
bool pretend_recover(Service *unused, GError **error)
{
    return true;
}

/* Work in the background would make one input's coverage differ from run to run. */
IN_PLACE_OF(upkeep_start)
void pretend_upkeep_start(Service *unused)
{
}

IN_PLACE_OF(hypervisor_prepare)
bool pretend_hypervisor_prepare(Hypervisor *unused, const Checkpoint *target, Machine *machine,
                                GError **error)
{
    return fail(error, ERROR_NO_CAPACITY, "this host has no hypervisor");
}

IN_PLACE_OF(sandbox_run)
Stream *pretend_sandbox_run(Service *unused, const Caller *caller, const char *id,
                            const Command *command, GError **error)
{
    g_autoptr(Sandbox) sandbox = db_sandbox_get(service->db, caller, id, error);
    return sandbox ? run_in_session(guest.vm.channel, &sandbox->session, command, error) : NULL;
}

IN_PLACE_OF(bring_up_paused)
Vm *pretend_bring_up_paused(Service *unused, Checkpoint *target, GError **error)
{
    return &guest.vm;
}

IN_PLACE_OF(vm_run_frozen)
bool pretend_vm_run_frozen(Vm *vm, const char *sandbox_id, GError **error)
{
    return true;
}

IN_PLACE_OF(vm_destroy)
void pretend_vm_destroy(Vm *vm)
{
}

static void answer(uint32_t stream, bool at_end)
{
    Input output = input_section(&guest.answers);
    ExitMessage end = { EXIT_RAN, W_EXITCODE(input_byte(&output), 0) };
    port_send(guest.port, FRAME_STDOUT, stream, output.data, output.size);
    if (at_end || !output.size)
        port_send(guest.port, FRAME_EXIT, stream, &end, sizeof end);
}

static void obey(const Frame *frame)
{
    RunMessage run;
    uint32_t credit = (uint32_t)frame->size;
    if (frame->type == FRAME_RUN && frame_unpack(frame, &run, sizeof run) &&
        run.program == PROGRAM_CONNECT)
        answer(frame->stream, false);
    else if (frame->type == FRAME_STDIN && credit)
        port_send(guest.port, FRAME_CREDIT, frame->stream, &credit, sizeof credit);
    else if (frame->type == FRAME_STDIN)
        answer(frame->stream, true);
}

static gpointer play_agent(gpointer unused)
{
    for (Frame frame; port_receive(guest.port, &frame);)
        obey(&frame);
    return NULL;
}

static void copy_records(sqlite3 *to, sqlite3 *from)
{
    sqlite3_backup *copy = MUST(sqlite3_backup_init(to, "main", from, "main"));
    g_assert_cmpint(sqlite3_backup_step(copy, -1), ==, SQLITE_DONE);
    sqlite3_backup_finish(copy);
}

static void give_sha256(sqlite3_context *context, int count, sqlite3_value **values)
{
    const char *text = (const char *)sqlite3_value_text(values[0]);
    sqlite3_result_text(context, g_compute_checksum_for_string(G_CHECKSUM_SHA256, text, -1), -1,
                        g_free);
}

static void give_checkpoint(sqlite3_context *context, int count, sqlite3_value **values)
{
    sqlite3_result_int64(context, (sqlite3_int64)checkpoint->id);
}

static void make_records(void)
{
    Machine machine = hypervisor_machine(&hypervisor, (MachineSize){ 1, 256, 1 }, "boot");
    g_autofree char *description = machine_describe(&machine, true);
    g_autoptr(CheckpointWriter) writer = begin(service->store, NULL);
    g_autoptr(GBytes) devices = g_bytes_new_static("devices", 7);
    MUST(writer_put_bytes(writer, PART_DEVICES, devices, &no_error));
    checkpoint = MUST(writer_finish(writer, description, NULL, &no_error));

    sqlite3_open("state/db/cairn.sqlite", &live_records);
    sqlite3_open(":memory:", &first_records);
    sqlite3_busy_timeout(live_records, 60000);
    sqlite3_create_function(live_records, "sha256", 1, SQLITE_UTF8, NULL, give_sha256, NULL, NULL);
    sqlite3_create_function(live_records, "checkpoint", 0, SQLITE_UTF8, NULL, give_checkpoint, NULL,
                            NULL);
    if (sqlite3_exec(live_records, *records, NULL, NULL, NULL) != SQLITE_OK)
        g_error("records.sql: %s", sqlite3_errmsg(live_records));
    copy_records(first_records, live_records);
}

uint16_t host_start(void)
{
    char *arguments[] = { "cairnd",     "--state-dir=state",     "--cache-dir=cache",
                          "--spares=0", "--memory-reserve-mb=0", "--disk-reserve-mb=0",
                          NULL };
    leave_the_network();
    const Config *config = MUST(config_load(arguments, &no_error));
    service = MUST(service_open(config, &no_error));
    make_records();

    g_autofree char *url = NULL;
    int listener = server_listen("127.0.0.1:0", &url, &no_error);
    MUST(server_start(service, listener, &no_error));
    return (uint16_t)g_ascii_strtoull(strrchr(url, ':') + 1, NULL, 10);
}

void host_begin_run(Input answers)
{
    guest.port = port_open();
    guest.vm.channel = guest.port->channel;
    guest.answers = answers;
    guest.thread = g_thread_new("agent", play_agent, NULL);
}

void host_end_run(void)
{
    shutdown(guest.port->socket, SHUT_RDWR);
    g_thread_join(guest.thread);
    server_drain();
    port_close(guest.port);
    copy_records(live_records, first_records);
}
