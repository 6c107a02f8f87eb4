#include "daemon/helpers/disk/protocol.h"
#include "daemon/util/io.h"
#include "daemon/vm/internal.h"

#include <grp.h>
#include <inttypes.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#define START_WAIT_MS 20000
#define TIMEOUT_S 120

G_STATIC_ASSERT(MAX_DISK_PACKS <= IO_MAX_FDS);

static void detach_and_switch_user(gpointer data)
{
    const Vm *vm = data;
    umask(077);
    if (setsid() < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        (vm->uid && (setgroups(0, NULL) < 0 || setgid(vm->uid) < 0 || setuid(vm->uid) < 0)))
        _exit(EXIT_FAILURE);
}

bool disk_start(Vm *vm, GError **error)
{
    g_autofree char *nbd = g_build_filename(vm->directory, VM_NBD_SOCKET, NULL);
    g_autofree char *control = g_strconcat("control=", vm->directory, "/" VM_DISK_SOCKET, NULL);
    g_autofree char *size = g_strdup_printf("size=%" PRIu64, vm->machine.size.disk_gb * GIB);
    char *arguments[] = { "nbdkit", "--unix", nbd, "--threads=4", vm->hypervisor->disk_plugin,
                          control,  size,     NULL };
    /* The package puts a wrapper beside our programs, to which its AppArmor profile attaches. */
    g_autofree char *path = g_strconcat("PATH=", vm->hypervisor->config->program_dir,
                                        ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin", NULL);
    char *environment[] = { path, NULL };

    int status;
    g_autofree char *complaint = NULL;
    if (!g_spawn_sync("/", arguments, environment,
                      G_SPAWN_SEARCH_PATH_FROM_ENVP | G_SPAWN_STDOUT_TO_DEV_NULL,
                      detach_and_switch_user, vm, NULL, &complaint, &status, error))
        return false;
    if (status != 0)
        return fail(error, ERROR_NODE, "nbdkit did not start: %s", g_strchomp(complaint));
    return disk_connect(vm, START_WAIT_MS, error);
}

bool disk_connect(Vm *vm, int wait_ms, GError **error)
{
    vm->disk = link_open("the disk server", vm->directory, VM_DISK_SOCKET, DISK_PROTOCOL_VERSION,
                         TIMEOUT_S, wait_ms, error);
    return vm->disk != NULL;
}

/* A plugin of version 1, which has outlived an upgrade, writes until the disk is full. */
static bool set_reserve(Vm *vm, bool is_prompt, GError **error)
{
    Call call = { DISK_SET_RESERVE, vm->hypervisor->config->disk_reserve_mb * MIB,
                  .is_prompt = is_prompt };
    return vm->disk->helper_version == 1 || link_call(vm->disk, &call, NULL, 0, error);
}

/* Of all calls, this one waits for no sync. */
bool disk_ping(Vm *vm, GError **error)
{
    return set_reserve(vm, true, error);
}

bool disk_rebase(Vm *vm, const Checkpoint *base, uint64_t first_layer, GError **error)
{
    const Manifest *manifest = &base->manifest;
    size_t size = sizeof(DiskBase) + manifest->n_disk_packs * sizeof(PackId);
    g_autofree DiskBase *body = g_malloc(size);
    body->root = manifest->parts[PART_DISK].root;

    int fds[MAX_DISK_PACKS];
    size_t opened = 0;
    for (; opened < manifest->n_disk_packs; opened++) {
        body->packs[opened] = manifest->disk_packs[opened].pack;
        if ((fds[opened] = store_open_pack(base->store, body->packs[opened], error)) < 0)
            break;
    }

    Call call = { DISK_REBASE, first_layer, body, size, fds, opened };
    bool done = opened == manifest->n_disk_packs && link_call(vm->disk, &call, NULL, 0, error);
    while (opened)
        close(fds[--opened]);
    return done && set_reserve(vm, false, error);
}

bool disk_begin_flush(Vm *vm, GError **error)
{
    return link_send(vm->disk, &(Call){ .operation = DISK_FLUSH }, error);
}

bool disk_end_flush(Vm *vm, GError **error)
{
    return link_await(vm->disk, error);
}
