/* A read shows in a file's access time, whichever process made it and however. */
#include "guest/prune.h"

#include "daemon/util/io.h"
#include "guest/entries.h"
#include "guest/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

#define MARKER "/run/cairn-watching"

/* Longer than a tick of the clock that stamps files. */
#define TICK_US 20000

static struct {
    struct timespec start;
    size_t prefix;
    char **kept_names;
} listing;

bool prune_watch_reads(void)
{
    struct mount_attr strict = { .attr_set = MOUNT_ATTR_STRICTATIME,
                                 .attr_clr = MOUNT_ATTR__ATIME };
    usleep(TICK_US);
    auto_fd int marker = open(MARKER, O_WRONLY | O_CREAT | O_TRUNC, 0600);
    return marker >= 0 && mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &strict, sizeof strict) == 0;
}

static bool is_earlier(struct timespec time)
{
    return time.tv_sec < listing.start.tv_sec ||
           (time.tv_sec == listing.start.tv_sec && time.tv_nsec < listing.start.tv_nsec);
}

static bool has_kept_name(const char *path)
{
    char *rest = strdupa(path + listing.prefix);
    for (const char *part; (part = strsep(&rest, "/"));)
        for (char **name = listing.kept_names; *name; name++)
            if (strcmp(part, *name) == 0)
                return true;
    return false;
}

/* An empty file is often there only to be found. */
static int list_file(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    if (kind != FTW_F || !S_ISREG(status->st_mode))
        return 0;

    FileEntry entry = entry_describe(status);
    if (entry.size && is_earlier(status->st_atim) && is_earlier(status->st_ctim) &&
        !has_kept_name(path))
        entry.kind = ENTRY_DELETED;
    entry_print(entry, path, -1, NULL);
    return 0;
}

bool prune_list_unread(const char *directory, char **kept_names)
{
    char top[PATH_MAX];
    struct stat marker;
    if (stat(MARKER, &marker) < 0 || chdir(directory) < 0 || !getcwd(top, sizeof top))
        return entry_blame(directory);

    listing.start = marker.st_mtim;
    listing.prefix = strlen(top);
    listing.kept_names = kept_names;
    return path_walk(top, list_file);
}

typedef struct Doomed {
    struct Doomed *next;
    FileEntry entry;
    bool has_twins;
    char path[];
} Doomed;

/* The sandbox works on while the list comes in. Removing a hard link moves the change time of its
 * twins, so for those the modification time must do. */
static bool is_still_unchanged(const Doomed *doomed, const struct stat *now)
{
    const FileEntry *earlier = &doomed->entry;
    return doomed->has_twins ? earlier->inode == now->st_ino && earlier->modified == now->st_mtime
                             : entry_is_unchanged(earlier, now);
}

bool prune_remove(void)
{
    Doomed *doomed = NULL;
    Entry entry = { .header.kind = ENTRY_PRESENT };

    while (entry_scan(&entry) && entry.header.kind == ENTRY_DELETED) {
        struct stat status;
        if (lstat(entry.name, &status) < 0 || !entry_is_unchanged(&entry.header, &status))
            continue;
        Doomed *added = calloc(1, sizeof *added + entry.header.name_size + 1);
        if (!added)
            return false;
        *added = (Doomed){ doomed, entry.header, status.st_nlink > 1 };
        doomed = added;
        stpcpy(added->path, entry.name);
    }
    errno = ECANCELED;
    if (entry.header.kind != ENTRY_COMMIT)
        return false;

    PruneMessage pruned = { 0, 0 };
    for (struct stat status; doomed; doomed = doomed->next)
        if (lstat(doomed->path, &status) == 0 && is_still_unchanged(doomed, &status) &&
            unlink(doomed->path) == 0) {
            pruned.files++;
            pruned.bytes += status.st_nlink == 1 ? (uint64_t)status.st_size : 0;
        }
    return fwrite(&pruned, sizeof pruned, 1, stdout) == 1;
}
