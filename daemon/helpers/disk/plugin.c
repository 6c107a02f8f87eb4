/* The nbdkit plugin: serves a Volume to QEMU, and protocol.h to the daemon. */
#include "daemon/helpers/confine.h"
#include "daemon/helpers/disk/volume.h"
#include "daemon/helpers/serve.h"

#include <errno.h>

#define NBDKIT_API_VERSION 2
#include <nbdkit-plugin.h>

#define THREAD_MODEL NBDKIT_THREAD_MODEL_PARALLEL

static const char *control_path;
static int64_t disk_bytes = -1;
static Volume *volume;

static bool perform(Request *request)
{
    uint64_t argument = request->call.argument;
    switch (request->call.operation) {
    case DISK_FLUSH:
        return volume_flush(volume);
    case DISK_NEXT_LAYER:
        errno = EMFILE;
        return request->n_fds == DISK_FD_COUNT && volume_next_layer(volume, argument, request->fds);
    case DISK_REBASE:
        errno = EMFILE;
        return request->call.size == sizeof(DiskBase) + request->n_fds * sizeof(PackId) &&
               volume_rebase(volume, request->body, request->fds, request->n_fds, argument);
    case DISK_SET_RESERVE:
        volume_set_reserve(volume, argument);
        return true;
    default:
        errno = ENOSYS;
        return false;
    }
}

static bool handle(Request *request)
{
    return serve_reply(request, perform(request), NULL, 0);
}

static int plugin_config(const char *key, const char *value)
{
    if (strcmp(key, "control") == 0)
        control_path = value;
    else if (strcmp(key, "size") == 0)
        disk_bytes = nbdkit_parse_size(value);
    return 0;
}

static int plugin_config_complete(void)
{
    if (control_path && disk_bytes >= 0)
        return 0;
    nbdkit_error("control=SOCKET and size=BYTES are required");
    return -1;
}

static int plugin_after_fork(void)
{
    volume = volume_new();
    if (confine_to_unix_sockets() && serve_start(control_path, DISK_PROTOCOL_VERSION, handle))
        return 0;
    nbdkit_error("cannot listen at %s: %s", control_path, g_strerror(errno));
    return -1;
}

static void *plugin_open(int readonly)
{
    return NBDKIT_HANDLE_NOT_NEEDED;
}

static int64_t plugin_get_size(void *handle)
{
    return disk_bytes;
}

static int plugin_block_size(void *handle, uint32_t *minimum, uint32_t *preferred,
                             uint32_t *maximum)
{
    *minimum = *preferred = PAGE_BYTES;
    *maximum = 32 * MIB;
    return 0;
}

static bool is_aligned(uint32_t count, uint64_t offset)
{
    errno = EINVAL;
    return (count | offset) % PAGE_BYTES == 0;
}

static int plugin_pread(void *handle, void *data, uint32_t count, uint64_t offset, uint32_t flags)
{
    return is_aligned(count, offset) &&
                   volume_read(volume, offset / PAGE_BYTES, count / PAGE_BYTES, data)
               ? 0
               : -1;
}

static int plugin_pwrite(void *handle, const void *data, uint32_t count, uint64_t offset,
                         uint32_t flags)
{
    return is_aligned(count, offset) &&
                   volume_write(volume, offset / PAGE_BYTES, count / PAGE_BYTES, data)
               ? 0
               : -1;
}

static int plugin_zero(void *handle, uint32_t count, uint64_t offset, uint32_t flags)
{
    return plugin_pwrite(handle, NULL, count, offset, flags);
}

static int plugin_flush(void *handle, uint32_t flags)
{
    return volume_flush(volume) ? 0 : -1;
}

static struct nbdkit_plugin plugin = {
    .name = "cairn",
    .config = plugin_config,
    .config_complete = plugin_config_complete,
    .after_fork = plugin_after_fork,
    .open = plugin_open,
    .get_size = plugin_get_size,
    .block_size = plugin_block_size,
    .pread = plugin_pread,
    .pwrite = plugin_pwrite,
    .zero = plugin_zero,
    .trim = plugin_zero,
    .flush = plugin_flush,
    .errno_is_preserved = 1,
};

NBDKIT_REGISTER_PLUGIN(plugin)
