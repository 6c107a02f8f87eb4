#include "cli/state.h"

#include "daemon/util/files.h"

#include <fcntl.h>
#include <unistd.h>

#define MOUNTS "mounts"
#define SAVED "saved"

static char *locate(const char *kind, const char *name)
{
    return g_build_filename(g_get_user_state_dir(), "cairn", kind, name, NULL);
}

static char *read_record(const char *kind, const char *name)
{
    char *text = NULL;
    g_autofree char *path = locate(kind, name);
    g_file_get_contents(path, &text, NULL, NULL);
    return text;
}

char *state_path(const char *kind, const char *name, GError **error)
{
    g_autofree char *directory = locate(kind, NULL);
    return directory_ensure(directory, 0700, error) ? locate(kind, name) : NULL;
}

static bool fill_claim(int claim, const char *directory, GError **error)
{
    if (fcntl(claim, F_OFD_SETLK, &(struct flock){ .l_type = F_WRLCK }) < 0)
        return fail(error, ERROR_INVALID_REQUEST,
                    "another cairn has a directory mounted in this sandbox; attach without --mount "
                    "to share it");
    return (ftruncate(claim, 0) == 0 && io_write(claim, directory, strlen(directory))) ||
           fail_errno(error, "cannot record the mount");
}

int state_claim_mount(const char *sandbox_id, const char *directory, GError **error)
{
    g_autofree char *path = state_path(MOUNTS, sandbox_id, error);
    int claim = path ? file_open(path, O_WRONLY | O_CREAT, error) : -1;
    if (claim >= 0 && !fill_claim(claim, directory, error))
        fd_close(&claim);
    return claim;
}

void state_release_mount(const char *sandbox_id, int claim)
{
    g_autofree char *path = locate(MOUNTS, sandbox_id);
    unlink(path);
    close(claim);
}

char *state_find_mount(const char *sandbox_id)
{
    g_autofree char *path = locate(MOUNTS, sandbox_id);
    auto_fd int claim = file_open(path, O_RDONLY, NULL);
    struct flock lock = { .l_type = F_RDLCK };
    bool is_held = fcntl(claim, F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK;
    return is_held ? read_record(MOUNTS, sandbox_id) : NULL;
}

static char *digest(int archive, GError **error)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    guchar data[64 * KIB];
    ssize_t size;
    for (off_t offset = 0; (size = pread(archive, data, sizeof data, offset)) > 0; offset += size)
        g_checksum_update(sum, data, size);
    if (size == 0)
        return g_strdup(g_checksum_get_string(sum));
    fail_errno(error, "cannot read the archive");
    return NULL;
}

bool state_note_saved(int archive, const char *directory, GError **error)
{
    g_autofree char *name = digest(archive, error);
    g_autofree char *path = name ? state_path(SAVED, name, error) : NULL;
    return path && file_replace(path, directory, strlen(directory), 0600, error);
}

bool state_was_saved(int archive, const char *directory)
{
    g_autofree char *name = digest(archive, NULL);
    g_autofree char *noted = name ? read_record(SAVED, name) : NULL;
    return g_strcmp0(noted, directory) == 0;
}
