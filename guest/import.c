#include "guest/import.h"

#include "daemon/util/io.h"
#include "guest/entries.h"
#include "guest/input.h"
#include "guest/merge.h"
#include "guest/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

/* A directory, a deletion or extended attributes, which must wait until all else is unpacked. */
typedef struct Deferred {
    struct Deferred *next;
    FileEntry entry;
    char path[]; /* any attributes follow it */
} Deferred;

static Deferred *deferred;
static Deferred **deferred_end = &deferred;

static bool defer(const Entry *entry)
{
    size_t path_size = entry->header.name_size + 1;
    size_t more = entry->header.kind == ENTRY_ATTRIBUTES ? entry->header.size : 0;
    Deferred *added = *deferred_end = calloc(1, sizeof *added + path_size + more);
    if (!added)
        return false;
    added->entry = entry->header;
    memcpy(added->path, entry->name, path_size);
    deferred_end = &added->next;
    return input_read(added->path + path_size, more);
}

/* Where a file and a directory have one name, the directory wins. */
static bool force_directory(char *path)
{
    struct stat status;
    if (stat(path, &status) == 0 && S_ISDIR(status.st_mode))
        return true;

    char *slash = strrchr(path, '/');
    if (slash && !force_directory(strndupa(path, slash - path)))
        return false;
    if (lstat(path, &status) == 0 && S_ISREG(status.st_mode))
        unlink(path);
    return mkdir(path, 0755) == 0;
}

/* Entries come a directory at a time, so the last parent stays open. */
static int open_parent(const char *path)
{
    static char last[PATH_MAX];
    static int fd = -1;
    size_t length = (size_t)(basename(path) - path);
    if (!length)
        return AT_FDCWD;

    if (fd < 0 || last[length - 1] || strncmp(last, path, length - 1) != 0) {
        fd_close(&fd);
        *(char *)mempcpy(last, path, length - 1) = '\0';
        if (force_directory(last))
            fd = open(last, O_PATH | O_DIRECTORY);
    }
    return fd;
}

static struct timespec time_of(const FileEntry *entry)
{
    return (struct timespec){ entry->modified, (long)entry->modified_ns };
}

static bool set_attributes(int directory, const char *name, const FileEntry *entry)
{
    struct timespec times[2] = { time_of(entry), time_of(entry) };
    return fchownat(directory, name, entry->uid, entry->gid, AT_SYMLINK_NOFOLLOW) == 0 &&
           (S_ISLNK(entry->mode) || fchmodat(directory, name, entry->mode & ALLPERMS, 0) == 0) &&
           utimensat(directory, name, times, AT_SYMLINK_NOFOLLOW) == 0;
}

/* With no `fd`, the contents are dropped. */
static bool take_contents(int fd, uint64_t *end)
{
    for (FileChunk chunk; input_read(&chunk, sizeof chunk); *end = chunk.offset + chunk.size) {
        if (!chunk.size)
            return true;
        if (!input_copy(fd, chunk.offset, chunk.size))
            return false;
    }
    return false;
}

static bool has_contents(const Entry *entry)
{
    return entry->header.kind == ENTRY_PRESENT && S_ISREG(entry->header.mode);
}

/* For a file, gives its descriptor. */
static int create(int parent, const char *name, const Entry *entry)
{
    if (has_contents(entry))
        return openat(parent, name, O_WRONLY | O_CREAT | O_EXCL, entry->header.mode & ALLPERMS);
    if (entry->header.kind == ENTRY_HARD_LINK)
        return linkat(AT_FDCWD, entry->target, parent, name, 0);
    return S_ISLNK(entry->header.mode)
               ? symlinkat(entry->target, parent, name)
               : mknodat(parent, name, entry->header.mode, entry->header.device);
}

static bool fill_file(int fd, const FileEntry *entry)
{
    uint64_t end = 0;
    struct timespec times[2] = { time_of(entry), time_of(entry) };

    /* A change of owner clears the set-id bits. */
    return take_contents(fd, &end) && (end == entry->size || !ftruncate(fd, (off_t)entry->size)) &&
           (!(entry->uid | entry->gid) || !fchown(fd, entry->uid, entry->gid)) &&
           (!(entry->mode & (S_ISUID | S_ISGID)) || !fchmod(fd, entry->mode & ALLPERMS)) &&
           !futimens(fd, times);
}

static bool unpack(Entry *entry)
{
    if (entry->header.kind == ENTRY_DELETED || entry->header.kind == ENTRY_ATTRIBUTES)
        return defer(entry);
    if (S_ISDIR(entry->header.mode))
        return force_directory(entry->name) && defer(entry);

    int parent = open_parent(entry->name);
    const char *name = basename(entry->name);
    if (parent == -1)
        return false;
    int made = create(parent, name, entry);
    if (made < 0 && errno == EEXIST && unlinkat(parent, name, 0) == 0)
        made = create(parent, name, entry);
    if (made < 0)
        return errno == EISDIR && (!has_contents(entry) || take_contents(-1, &(uint64_t){ 0 }));

    auto_fd int fd = has_contents(entry) ? made : -1;
    return fd >= 0 ? fill_file(fd, &entry->header)
                   : entry->header.kind == ENTRY_HARD_LINK ||
                         set_attributes(parent, name, &entry->header);
}

static bool replace_extended_attributes(const Deferred *item)
{
    static char old[MAX_ATTRIBUTES_BYTES];
    ssize_t old_size = llistxattr(item->path, old, sizeof old);
    for (const char *name = old; name - old < old_size; name += strlen(name) + 1)
        lremovexattr(item->path, name);

    const char *name = item->path + item->entry.name_size + 1;
    for (const char *end = name + item->entry.size; name < end;) {
        uint32_t size;
        const char *value = name + strlen(name) + 1 + sizeof size;
        memcpy(&size, value - sizeof size, sizeof size);
        if (lsetxattr(item->path, name, value, size, 0) < 0)
            return false;
        name = value + size;
    }
    return true;
}

/* Leaves alone a link that stands in for a directory, and whatever is mounted. */
static bool finish_deferred(void)
{
    struct stat top;
    struct stat status;
    stat(".", &top);

    for (const Deferred *item = deferred; item; item = item->next) {
        if (item->entry.kind == ENTRY_DELETED || lstat(item->path, &status) < 0 ||
            status.st_dev != top.st_dev)
            continue;
        if (item->entry.kind == ENTRY_ATTRIBUTES
                ? !replace_extended_attributes(item)
                : S_ISDIR(status.st_mode) && !set_attributes(AT_FDCWD, item->path, &item->entry))
            return entry_blame(item->path);
    }
    return true;
}

/* `commit` is the last entry. */
static bool unpack_all(Entry *commit)
{
    while (entry_scan(commit)) {
        if (commit->header.kind == ENTRY_COMMIT)
            return finish_deferred();
        if (!unpack(commit))
            return entry_blame(commit->name);
    }
    errno = ECANCELED;
    return false;
}

/* Within its own root, no link that the tree makes can lead to a live file. */
static bool unpack_aside(const char *staged, Entry *commit)
{
    auto_fd int root = open("/", O_PATH);
    bool unpacked =
        mkdir(staged, 0755) == 0 && chroot(staged) == 0 && chdir("/") == 0 && unpack_all(commit);

    int cause = errno;
    if (fchdir(root) < 0 || chroot(".") < 0)
        _exit(errno);
    errno = cause;
    return unpacked;
}

static bool commit_all(const char *workplace, const char *staged, const Entry *commit)
{
    bool merged = true;
    for (const Deferred *item = deferred; merged && item; item = item->next)
        merged = item->entry.kind != ENTRY_DELETED || merge_remove(item->path, workplace);
    if (!merged || !merge_tree(staged)) {
        merge_undo();
        return false;
    }

    if (commit->header.mode & COMMIT_SETS_DIRECTORIES)
        finish_deferred();
    struct stat status;
    putchar(stat(commit->name, &status) == 0 && S_ISDIR(status.st_mode));
    return fflush(stdout) == 0;
}

bool import_tree(void)
{
    umask(0);

    char workplace[] = IMPORTS_DIRECTORY "/XXXXXX";
    char staged[sizeof workplace + sizeof "/new"];
    mkdir(IMPORTS_DIRECTORY, 0700);
    if (!mkdtemp(workplace))
        return false;
    snprintf(staged, sizeof staged, "%s/new", workplace);

    Entry commit;
    bool imported = unpack_aside(staged, &commit) && commit_all(workplace, staged, &commit);
    int cause = errno;
    path_remove_tree(workplace);
    rmdir(IMPORTS_DIRECTORY);
    errno = cause;
    return imported;
}
