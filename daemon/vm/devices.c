/* Device state is QEMU's migration stream without the RAM section.
 *
 * xen-save-devices-state writes just that, on any accelerator, in one synchronous command. Its twin
 * for loading trips an assertion in QEMU 7.2, so loads go through snapshot-load, which also resets
 * the machine first. */
#include "daemon/util/files.h"
#include "daemon/vm/internal.h"
#include "daemon/vm/scratch.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define NODE "cairn-scratch"
#define JOB "cairn-load"
#define LOAD_TIMEOUT (60 * G_TIME_SPAN_SECOND)

static int create_for_qemu(const Vm *vm, const char *path, GError **error)
{
    int fd = file_open(path, O_WRONLY | O_CREAT | O_EXCL, error);
    if (fd >= 0 && vm->uid && fchown(fd, vm->uid, (gid_t)-1) < 0) {
        fail_errno(error, "cannot hand %s to user %u", path, vm->uid);
        fd_close(&fd);
    }
    return fd;
}

bool devices_prepare(Vm *vm, GError **error)
{
    g_autofree char *saved_path = g_build_filename(vm->directory, VM_SAVED_DEVICES, NULL);
    g_autofree char *scratch_path = g_build_filename(vm->directory, VM_DEVICES_TO_LOAD, NULL);
    auto_fd int saved = create_for_qemu(vm, saved_path, error);
    auto_fd int scratch = saved < 0 ? -1 : create_for_qemu(vm, scratch_path, error);
    if (scratch < 0)
        return false;
    if (!scratch_format(scratch))
        return fail_errno(error, "cannot write %s", scratch_path);

    json_t *node = json_pack("{s:s, s:s, s:{s:b}, s:{s:s, s:s, s:s}}", "driver", "qcow2",
                             "node-name", NODE, "cache", "no-flush", true, "file", "driver", "file",
                             "filename", scratch_path, "locking", "off");
    return domain_command(vm->domain, "blockdev-add", node, NULL, error);
}

GBytes *devices_save(Vm *vm, GError **error)
{
    g_autofree char *path = g_build_filename(vm->directory, VM_SAVED_DEVICES, NULL);
    if (!domain_command(vm->domain, "xen-save-devices-state",
                        json_pack("{s:s, s:b}", "filename", path, "live", false), NULL, error))
        return NULL;

    /* QEMU owns the file, and could hold a lease on it or change its size. */
    struct stat status;
    auto_fd int fd = file_open(path, O_RDONLY | O_NONBLOCK, error);
    if (fd < 0)
        return NULL;
    size_t size = fstat(fd, &status) == 0 ? (size_t)status.st_size : 0;
    g_autofree char *state = size && size <= SCRATCH_STATE_BYTES ? g_malloc(size) : NULL;
    if (!state || !io_read(fd, state, size)) {
        fail(error, ERROR_NODE, "QEMU saved an unusable device state of %zu bytes", size);
        return NULL;
    }
    return g_bytes_new_take(g_steal_pointer(&state), size);
}

static bool await_load(Vm *vm, GError **error)
{
    for (gint64 deadline = g_get_monotonic_time() + LOAD_TIMEOUT;
         g_get_monotonic_time() < deadline;) {
        json_auto_t *jobs = NULL;
        if (!domain_command(vm->domain, "query-jobs", NULL, &jobs, error))
            return false;

        const char *status = "";
        const char *why = NULL;
        json_unpack(jobs, "[{s:s, s?s}]", "status", &status, "error", &why);
        if (g_str_equal(status, "concluded"))
            return !why || fail(error, ERROR_NODE, "QEMU cannot load the snapshot: %.200s", why);
    }
    return fail(error, ERROR_NODE, "QEMU does not finish loading the snapshot");
}

void devices_tidy(Vm *vm)
{
    if (vm->lists_load_job)
        domain_command(vm->domain, "job-dismiss", json_pack("{s:s}", "id", JOB), NULL, NULL);
    vm->lists_load_job = false;
}

bool devices_load(Vm *vm, GBytes *state, GError **error)
{
    g_autofree char *path = g_build_filename(vm->directory, VM_DEVICES_TO_LOAD, NULL);
    auto_fd int fd = file_open(path, O_WRONLY | O_NONBLOCK, error);
    if (fd < 0)
        return false;
    if (!io_write_at(fd, g_bytes_get_data(state, NULL), g_bytes_get_size(state),
                     SCRATCH_STATE_OFFSET))
        return fail_errno(error, "cannot write %s", path);

    devices_tidy(vm);
    vm->lists_load_job = true;
    json_t *job = json_pack("{s:s, s:s, s:s, s:[s]}", "job-id", JOB, "tag", SCRATCH_SNAPSHOT,
                            "vmstate", NODE, "devices", NODE);
    return domain_command(vm->domain, "snapshot-load", job, NULL, error) && await_load(vm, error);
}
