/* A real capture and a real rewind, against a hostile QEMU and nbdkit. Whatever checkpoint comes of
 * it must be whole.
 *
 * Input: a byte of wishes; the size of the saved device state; and sections with what the RAM
 * helper answers, what the disk plugin answers, and a line for each QMP reply. Past the end of
 * each, zeros follow, and good replies, so that one odd answer can be met at any depth. */
#include "daemon/helpers/disk/protocol.h"
#include "daemon/helpers/ram/protocol.h"
#include "daemon/util/files.h"
#include "daemon/vm/internal.h"
#include "daemon/vm/scratch.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/support/model.h"

#include <fcntl.h>
#include <libvirt/libvirt-qemu.h>
#include <sys/socket.h>
#include <unistd.h>

#define RAM_MB 2
#define GOOD_REPLY "{\"return\": [{\"status\": \"concluded\"}]}"

enum {
    WISH_RAM_HANGS_UP = 1 << 0,
    WISH_DISK_HANGS_UP = 1 << 1,
    WISH_STAY_PAUSED = 1 << 2,
    WISH_REWIND_FIRST = 1 << 3,
};

typedef struct {
    Link link;
    int socket;
    Input answers;
    bool hangs_up;
    GThread *thread;
} Helper;

static Hypervisor hypervisor = { .layers_dir = "layers" };
static Checkpoint *base;
static Input qmp_replies;

IN_PLACE_OF(virDomainQemuMonitorCommand)
int pretend_virDomainQemuMonitorCommand(virDomainPtr domain, const char *command, char **result,
                                        unsigned int flags)
{
    Input line = input_until(&qmp_replies, "\n");
    *result = line.size ? g_strndup(line.data, line.size) : g_strdup(GOOD_REPLY);
    return 0;
}

IN_PLACE_OF(virConnectIsAlive)
int pretend_virConnectIsAlive(virConnectPtr libvirt)
{
    return 1;
}

void fuzz_set_up(void)
{
    static Config config;
    static Contents contents;
    hypervisor.config = &config;
    hypervisor.store = open_store();

    CheckpointWriter *writer = begin(hypervisor.store, NULL);
    stamp_anew(contents.pages, 100);
    put(writer, PART_RAM, &contents, 0, 100);
    writer_set_size(writer, PART_RAM, RAM_MB * MIB);
    g_autoptr(GBytes) devices = g_bytes_new_static("devices", 7);
    MUST(writer_put_bytes(writer, PART_DEVICES, devices, &no_error));
    base = finish(writer);
}

static gpointer answer(gpointer data)
{
    static const char zeros[16 * PAGE_BYTES];
    const Helper *helper = data;
    io_send(helper->socket, helper->answers.data, helper->answers.size, NULL, 0);
    while (!helper->hangs_up && io_send(helper->socket, zeros, sizeof zeros, NULL, 0))
        continue;
    shutdown(helper->socket, SHUT_WR);
    return NULL;
}

/* It has no process, so nothing can be killed in its name. */
static Link *helper_start(Helper *helper, uint32_t version, Input answers, bool hangs_up)
{
    int sockets[2];
    MUST(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets) == 0);
    *helper = (Helper){ .link = { .name = "the helper",
                                  .path = "nowhere",
                                  .version = version,
                                  .timeout_s = 60,
                                  .socket = sockets[0],
                                  .pidfd = -1 },
                        .socket = sockets[1],
                        .answers = answers,
                        .hangs_up = hangs_up };
    helper->thread = g_thread_new("helper", answer, helper);
    return &helper->link;
}

static void helper_stop(Helper *helper)
{
    link_abandon(&helper->link);
    g_thread_join(helper->thread);
    close(helper->socket);
}

static void make_file(const char *path, uint64_t size)
{
    auto_fd int fd = file_open(path, O_WRONLY | O_CREAT, &no_error);
    MUST(ftruncate(fd, (off_t)size) == 0);
}

static void capture(Vm *vm, CaptureMode mode)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Checkpoint) captured = vm_capture(vm, mode, &(CaptureCost){ 0 }, &error);
    g_assert_true(!captured == (error != NULL));
    if (captured) {
        MUST(checkpoint_verify(captured, &no_error));
        g_assert_cmpuint(captured->manifest.parts[PART_DEVICES].bytes, <=, SCRATCH_STATE_BYTES);
        g_assert_true(checkpoint_has_ram(captured));
    }
}

static void rewind_to_base(Vm *vm)
{
    g_autoptr(GError) error = NULL;
    bool rewound = vm_rewind(vm, base, &error);
    g_assert_true(rewound == !error);
}

void fuzz_one(Input input)
{
    uint8_t wishes = input_byte(&input);
    uint32_t state_bytes;
    input_take(&input, &state_bytes, sizeof state_bytes);
    MUST(directory_ensure(hypervisor.layers_dir, 0700, &no_error));
    make_file(VM_SAVED_DEVICES, state_bytes);
    make_file(VM_DEVICES_TO_LOAD, 0);

    Helper ram;
    Helper disk;
    Vm vm = { .hypervisor = &hypervisor,
              .machine.size.ram_mb = RAM_MB,
              .record.name = "vm",
              .directory = ".",
              .domain = &(Domain){ .hypervisor = &hypervisor },
              .channel = channel_new("nowhere"),
              .base = base };
    vm.ram =
        helper_start(&ram, RAM_PROTOCOL_VERSION, input_section(&input), wishes & WISH_RAM_HANGS_UP);
    vm.disk = helper_start(&disk, DISK_PROTOCOL_VERSION, input_section(&input),
                           wishes & WISH_DISK_HANGS_UP);
    qmp_replies = input;

    if (wishes & WISH_REWIND_FIRST)
        rewind_to_base(&vm);
    capture(&vm, wishes & WISH_STAY_PAUSED ? CAPTURE_AND_STAY_PAUSED : CAPTURE_AND_GO_ON);
    rewind_to_base(&vm);

    helper_stop(&ram);
    helper_stop(&disk);
    channel_disconnect(vm.channel, ERROR_NODE, "the run is over");
    channel_unref(vm.channel);
    tree_remove(hypervisor.layers_dir);
    MUST(collect(hypervisor.store, &no_error));
}
