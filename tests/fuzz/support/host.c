#include "tests/fuzz/support/host.h"

#include "api/connections.h"
#include "api/exchange.h"
#include "api/server.h"
#include "daemon/image/default.h"
#include "daemon/ops/internal.h"
#include "daemon/util/files.h"
#include "daemon/vm/internal.h"
#include "tests/fuzz/support/port.h"
#include "tests/unit/support/model.h"

#include <spawn.h>
#include <sqlite3.h>
#include <sys/socket.h>
#include <sys/wait.h>

#define INSPECTOR "cairn-inspector"
#define SILENCE_US 30000

static const char *const records[] = {
#include "records.inc"
};

static const char *const installed_files[] = { INSPECTOR, "console.css", "console.html",
                                               "console.js", "console.svg" };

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
    bool is_inspector;      /* the last command */
    GHashTable *conversing; /* the streams that answer each write */
} guest;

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
    hypervisor.gateway = gateway_open(config, ".", "fuzz");
    hypervisor.uids = g_hash_table_new(NULL, NULL);
    return &hypervisor;
}

IN_PLACE_OF(connection_is_up)
bool pretend_connection_is_up(Connection *connection)
{
    return false;
}

IN_PLACE_OF(default_image_fingerprint)
char *pretend_default_image_fingerprint(const Config *config, GError **error)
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

IN_PLACE_OF(vm_mark_disk_writes)
bool pretend_vm_mark_disk_writes(Vm *vm, uint64_t *bitmap, GError **error)
{
    return true;
}

/* Nothing may outlast its input: no revocation, fork, diff or stream of events. */
IN_PLACE_OF(connections_cut)
void pretend_connections_cut(const char *key_id, const struct MHD_Connection *spared)
{
}

IN_PLACE_OF(keeper_put)
void pretend_keeper_put(Keeper *keeper, const char *key, gpointer thing, size_t weight,
                        const char *const *snapshot_ids)
{
}

IN_PLACE_OF(service_await_commit)
bool pretend_service_await_commit(Service *unused, uint64_t *seen, GTimeSpan time)
{
    return (*seen)++ == 0;
}

static void send_output(uint32_t stream, Input output)
{
    port_send(guest.port, FRAME_STDOUT, stream, output.data, output.size);
}

static void end_stream(uint32_t stream, uint8_t code)
{
    ExitMessage end = { EXIT_RAN, W_EXITCODE(code, 0) };
    port_send(guest.port, FRAME_EXIT, stream, &end, sizeof end);
}

static void obey(const Frame *frame)
{
    RunMessage run;
    uint32_t credit = (uint32_t)frame->size;
    if (frame->type == FRAME_COMMAND)
        guest.is_inspector = memmem(frame->payload, frame->size, INSPECTOR, strlen(INSPECTOR));
    if (frame->type == FRAME_RUN && frame_unpack(frame, &run, sizeof run) &&
        (run.program == PROGRAM_CONNECT || (run.program == PROGRAM_ARGV && guest.is_inspector)))
        g_hash_table_add(guest.conversing, GUINT_TO_POINTER(frame->stream));
    if (frame->type == FRAME_STDIN && credit)
        port_send(guest.port, FRAME_CREDIT, frame->stream, &credit, sizeof credit);

    if (frame->type == FRAME_STDIN && !credit) {
        Input output = input_section(&guest.answers);
        uint8_t code = input_byte(&output);
        send_output(frame->stream, output);
        end_stream(frame->stream, code);
    } else if ((frame->type == FRAME_RUN || frame->type == FRAME_STDIN) &&
               g_hash_table_contains(guest.conversing, GUINT_TO_POINTER(frame->stream))) {
        send_output(frame->stream, input_section(&guest.answers));
    }
}

static gboolean end_conversation(gpointer stream, gpointer value, gpointer unused)
{
    end_stream(GPOINTER_TO_UINT(stream), 0);
    return TRUE;
}

/* After a silence the daemon must be waiting for the rest of an answer, and would for minutes. */
static gpointer play_agent(gpointer unused)
{
    g_autoptr(GHashTable) conversing = guest.conversing = g_hash_table_new(NULL, NULL);
    setsockopt(guest.port->socket, SOL_SOCKET, SO_RCVTIMEO,
               &(struct timeval){ .tv_usec = SILENCE_US }, sizeof(struct timeval));
    for (Frame frame;;) {
        errno = 0;
        if (port_receive(guest.port, &frame))
            obey(&frame);
        else if (errno == EAGAIN || errno == EINTR)
            g_hash_table_foreach_remove(conversing, end_conversation, NULL);
        else
            return NULL;
    }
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
    char *arguments[] = { "cairnd",
                          "--state-dir=state",
                          "--cache-dir=cache",
                          "--spares=0",
                          "--network=off",
                          "--rate-limit=0",
                          "--memory-reserve-mb=0",
                          "--disk-reserve-mb=0",
                          NULL };
    static Config config;
    config = *MUST(config_load(arguments, &no_error));
    config.program_dir = ".";
    for (size_t i = 0; i < G_N_ELEMENTS(installed_files); i++)
        MUST(g_file_set_contents(installed_files[i], "contents", -1, &no_error));
    service = MUST(service_open(&config, &no_error));
    make_records();

    static Server server;
    MUST(server_open(&server, "127.0.0.1:0", NULL, NULL, &no_error));
    MUST(server_start(&server, service, &no_error));
    return (uint16_t)g_ascii_strtoull(strrchr(server.url, ':') + 1, NULL, 10);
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
    exchanges_drain();
    port_close(guest.port);
    copy_records(live_records, first_records);
}
