#include "daemon/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

int file_open(const char *path, int flags, GError **error)
{
    int fd = open(path, flags | O_CLOEXEC, 0600);
    if (fd < 0)
        fail_errno(error, "cannot open %s", path);
    return fd;
}

bool file_sync(int fd, const char *path, GError **error)
{
    return fdatasync(fd) == 0 || fail_errno(error, "cannot sync %s", path);
}

GBytes *file_map(const char *path, GError **error)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new(path, FALSE, error);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

uint64_t file_stamp(const char *path)
{
    struct stat file;
    if (stat(path, &file) < 0)
        return 0;
    uint64_t changed = (uint64_t)file.st_ctim.tv_sec << 30 | (uint64_t)file.st_ctim.tv_nsec;
    return changed ^ GUINT64_SWAP_LE_BE(file.st_ino);
}

bool file_replace(const char *path, const void *data, size_t size, mode_t mode, GError **error)
{
    GFileSetContentsFlags flags = G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE;
    return g_file_set_contents_full(path, data, (gssize)size, flags, (int)mode, error) &&
           (chmod(path, mode) == 0 || fail_errno(error, "cannot set the mode of %s", path));
}

bool directory_ensure(const char *path, mode_t mode, GError **error)
{
    struct stat link;
    struct stat target;
    if (g_mkdir_with_parents(path, (int)mode) < 0 || lstat(path, &link) < 0 ||
        stat(path, &target) < 0)
        return fail_errno(error, "cannot create %s", path);
    if (target.st_uid != geteuid() || (link.st_uid != geteuid() && link.st_uid != 0))
        return fail(error, ERROR_INTERNAL, "%s belongs to another user", path);
    return chmod(path, mode) == 0 || fail_errno(error, "cannot set the mode of %s", path);
}

bool directory_sync(const char *path, GError **error)
{
    auto_fd int fd = file_open(path, O_RDONLY | O_DIRECTORY, error);
    return fd >= 0 && (fsync(fd) == 0 || fail_errno(error, "cannot sync %s", path));
}

GStrv directory_list(const char *path, GError **error)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    if (g_file_test(path, G_FILE_TEST_EXISTS)) {
        g_autoptr(GDir) directory = g_dir_open(path, 0, error);
        if (!directory)
            return NULL;
        for (const char *name; (name = g_dir_read_name(directory));)
            g_strv_builder_add(names, name);
    }
    return g_strv_builder_end(names);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    if (remove(path) < 0 && errno != ENOENT)
        g_warning("cannot remove %s: %s", path, g_strerror(errno));
    return 0;
}

void tree_remove(const char *path)
{
    nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
}

uint64_t filesystem_free_bytes(const char *path)
{
    struct statvfs status;
    return statvfs(path, &status) == 0 ? (uint64_t)status.f_bavail * status.f_frsize : 0;
}

uint64_t proc_read_bytes(const char *path, const char *key)
{
    g_autofree char *text = NULL;
    const char *line = g_file_get_contents(path, &text, NULL, NULL) ? strstr(text, key) : NULL;
    return line ? g_ascii_strtoull(line + strlen(key), NULL, 10) * KIB : 0;
}
