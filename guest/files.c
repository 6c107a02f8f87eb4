#include "guest/files.h"

#include "daemon/util/io.h"
#include "guest/entries.h"
#include "guest/paths.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_LINKS 40

static bool print_entry(const char *path, const char *name, int flags)
{
    struct stat status;
    if (fstatat(AT_FDCWD, path, &status, flags) < 0)
        return false;
    entry_print(entry_describe(&status), name, AT_FDCWD, path);
    return true;
}

/* A path that leads through a file names nothing. */
static bool fail_to_find(void)
{
    if (errno == ENOTDIR)
        errno = ENOENT;
    return false;
}

static bool is_regular(const struct stat *status)
{
    errno = S_ISDIR(status->st_mode) ? EISDIR : FILE_NOT_REGULAR;
    return S_ISREG(status->st_mode);
}

bool files_read(char *path, const char *option)
{
    struct stat status;
    auto_fd int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY);
    if (fd < 0 || fstat(fd, &status) < 0 || !is_regular(&status))
        return fail_to_find();

    while (sendfile(STDOUT_FILENO, fd, NULL, GIB) > 0)
        continue;

    /* Much of /proc can only be read. */
    char data[16 * KIB];
    ssize_t size;
    while ((size = read(fd, data, sizeof data)) > 0)
        if (!io_write(STDOUT_FILENO, data, (size_t)size))
            return false;
    return size == 0;
}

/* Enters the directory in which the file really lies, or will, and gives its name there. */
static char *enter_parent(const char *path)
{
    static char current[PATH_MAX];
    snprintf(current, sizeof current, "%s", path);

    for (int links = 0; links < MAX_LINKS; links++) {
        char *slash = strrchr(current, '/');
        char *name = slash ? slash + 1 : current;
        char *parent = strndupa(current, name - current);
        errno = EISDIR;
        if (!*name || (*parent && (!path_make_directories(parent) || chdir(parent) < 0)))
            return NULL;

        char target[PATH_MAX] = "";
        if (readlink(name, target, sizeof target - 1) < 0)
            return name;
        memcpy(current, target, sizeof current);
    }
    errno = ELOOP;
    return NULL;
}

/* The file has no name until it is whole, so a writer that is killed leaves nothing. */
bool files_write(char *path, const char *mode)
{
    struct stat old = { .st_mode = S_IFREG | 0644, .st_uid = (uid_t)-1, .st_gid = (gid_t)-1 };
    const char *name = enter_parent(path);
    if (!name || (stat(name, &old) < 0 && errno != ENOENT) || !is_regular(&old))
        return false;

    auto_fd int fd = open(".", O_TMPFILE | O_WRONLY, 0600);
    if (fd < 0)
        return false;
    for (ssize_t size; (size = splice(STDIN_FILENO, NULL, fd, NULL, GIB, 0));)
        if (size < 0)
            return false;

    char temporary[32];
    snprintf(temporary, sizeof temporary, ".cairn-%d", getpid());
    unlink(temporary);
    if (fchown(fd, old.st_uid, old.st_gid) < 0 ||
        fchmod(fd, *mode ? (mode_t)strtoul(mode, NULL, 8) : old.st_mode & ALLPERMS) < 0 ||
        linkat(fd, "", AT_FDCWD, temporary, AT_EMPTY_PATH) < 0)
        return false;
    if (rename(temporary, name) == 0)
        return print_entry(name, basename(path), 0);

    int cause = errno;
    unlink(temporary);
    errno = cause;
    return false;
}

bool files_stat(char *path, const char *follows)
{
    return print_entry(path, basename(strdupa(path)), *follows ? 0 : AT_SYMLINK_NOFOLLOW) ||
           fail_to_find();
}

bool files_list(char *path, const char *option)
{
    struct dirent **entries;
    int count = chdir(path) < 0 ? -1 : path_list(AT_FDCWD, &entries);

    for (int i = 0; i < count; i++)
        if (!print_entry(entries[i]->d_name, entries[i]->d_name, AT_SYMLINK_NOFOLLOW) &&
            errno != ENOENT)
            return false;
    return count >= 0;
}

bool files_make_directory(char *path, const char *option)
{
    return path_make_directories(path) && files_stat(path, "follows");
}

bool files_remove(char *path, const char *recursive)
{
    /* rmdir(2) refuses these, but only once all that they hold is gone. */
    const char *name = basename(strdupa(path));
    errno = EINVAL;
    if (strcmp(name, "/") == 0 || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
        return false;

    /* With a slash, a link would stand for the directory that it leads to. */
    for (char *end = path + strlen(path); end[-1] == '/';)
        *--end = '\0';
    return (*recursive ? path_remove_tree(path) : remove(path) == 0) || fail_to_find();
}
