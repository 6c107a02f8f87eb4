#include "guest/merge.h"

#include "daemon/util/io.h"
#include "guest/entries.h"
#include "guest/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct Move {
    struct Move *earlier;
    unsigned flags;
    char *to;
    char from[];
} Move;

static Move *last_move;

/* These hold no files of the sandbox's own, and what an archive has for them is dropped. */
static const char *const foreign_mounts[] = {
    "dev", "proc", "sys", "run", "mnt/host", "etc/hosts", "etc/resolv.conf"
};

static bool move(const char *from, const char *to, unsigned flags)
{
    Move *made = malloc(sizeof *made + strlen(from) + strlen(to) + 2);
    if (!made || renameat2(AT_FDCWD, from, AT_FDCWD, to, flags) < 0) {
        free(made);
        return false;
    }

    *made = (Move){ .earlier = last_move, .flags = flags };
    made->to = stpcpy(made->from, from) + 1;
    stpcpy(made->to, to);
    last_move = made;
    return true;
}

void merge_undo(void)
{
    int cause = errno;
    for (; last_move; last_move = last_move->earlier)
        renameat2(AT_FDCWD, last_move->to, AT_FDCWD, last_move->from, last_move->flags);
    errno = cause;
}

bool merge_remove(const char *path, const char *bin)
{
    static unsigned count;
    char binned[PATH_MAX];
    snprintf(binned, sizeof binned, "%s/%u", bin, count++);
    return move(path, binned, RENAME_NOREPLACE) || errno == ENOENT || errno == ENOTDIR ||
           entry_blame(path);
}

/* A mount is never asked, since its server may be gone. */
static bool is_foreign_mount(const char *path)
{
    struct statx status;
    for (size_t i = 0; i < sizeof foreign_mounts / sizeof *foreign_mounts; i++)
        if (strcmp(path, foreign_mounts[i]) == 0)
            return statx(AT_FDCWD, path, AT_STATX_DONT_SYNC, 0, &status) == 0 &&
                   status.stx_attributes & STATX_ATTR_MOUNT_ROOT;
    return false;
}

static bool merge_children(char *staged, const char *live);

/* `live` is the end of `staged`. */
static bool merge_one(char *staged, const char *live, bool is_directory)
{
    struct stat status;
    if (is_foreign_mount(live))
        return true;
    if (is_directory && stat(live, &status) == 0 && S_ISDIR(status.st_mode))
        return merge_children(staged, live);

    bool exists = lstat(live, &status) == 0;
    errno = EISDIR;
    return ((!exists || !S_ISDIR(status.st_mode)) &&
            move(staged, live, exists ? RENAME_EXCHANGE : RENAME_NOREPLACE)) ||
           entry_blame(live);
}

static bool merge_children(char *staged, const char *live)
{
    struct dirent **children;
    auto_fd int fd = open(staged, O_RDONLY | O_DIRECTORY);
    int count = path_list(fd, &children);
    if (count < 0)
        return entry_blame(staged);

    char *end = staged + strlen(staged);
    for (int i = 0; i < count; i++) {
        *end = '/';
        stpcpy(end + 1, children[i]->d_name);
        if (!merge_one(staged, live, children[i]->d_type == DT_DIR))
            return false;
        free(children[i]);
    }
    free(children);
    return true;
}

bool merge_tree(const char *staged)
{
    static char path[2 * PATH_MAX];
    return merge_children(path, stpcpy(path, staged) + 1);
}
