#include "guest/inspector/listings.h"

#include "daemon/util/io.h"
#include "guest/entries.h"
#include "guest/inspector/digests.h"
#include "guest/inspector/survey.h"
#include "guest/inspector/volume.h"

#include <fcntl.h>

static bool end_listing(void)
{
    entry_print((FileEntry){ .kind = ENTRY_COMMIT }, ".", -1, NULL);
    return true;
}

static bool print_inode(uint32_t inode, const char *name)
{
    struct stat status;
    Traits traits = { .is_suspect = survey_suspects(inode) };
    auto_fd int fd = volume_open_inode(inode, O_PATH);
    if (fd < 0 || fstat(fd, &status) < 0 || !digest_traits(inode, &traits))
        return entry_blame(name);

    FileEntry entry = entry_describe(&status);
    entry.modified_ns = (uint64_t)status.st_mtim.tv_nsec;
    if (S_ISCHR(entry.mode) || S_ISBLK(entry.mode))
        entry.device = status.st_rdev;
    traits.links = (uint32_t)status.st_nlink;
    entry_print(entry, name, fd, "");
    return fwrite(&traits, sizeof traits, 1, stdout) == 1;
}

/* A path that does not exist lies where its nearest ancestor does. */
static bool is_on_disk(const char *path)
{
    struct statx root;
    struct statx own;
    char *nearest = strdupa(path);
    statx(AT_FDCWD, "/", 0, STATX_MNT_ID, &root);

    for (char *slash; statx(AT_FDCWD, nearest, AT_SYMLINK_NOFOLLOW, STATX_MNT_ID, &own) < 0;
         *slash = '\0')
        if (!(slash = strrchr(nearest, '/')))
            return true;
    return own.stx_mnt_id == root.stx_mnt_id;
}

bool listing_resolve(const char *path)
{
    char resolved[2 * PATH_MAX];
    const char *name = strrchr(path, '/');
    if (realpath(strndupa(path, name + 1 - path), resolved)) {
        stpcpy(resolved + (resolved[1] ? strlen(resolved) : 0), name);
        path = resolved;
    }

    if (is_on_disk(path)) {
        entry_print((FileEntry){ .mode = S_IFDIR }, path, -1, NULL);
        fwrite(&(Traits){ 0 }, sizeof(Traits), 1, stdout);
    }
    return end_listing();
}

bool listing_find(const char *path)
{
    uint32_t inode;
    return volume_find(path, &inode) && (!inode || print_inode(inode, path)) && end_listing();
}

static bool print_child(uint32_t inode, const char *name, size_t name_size, void *only_suspects)
{
    return (*(bool *)only_suspects && !survey_suspects(inode)) ||
           print_inode(inode, strndupa(name, name_size));
}

/* A block that both forks share names the same children in both. */
static bool print_children(const Span *span, void *skips_shared)
{
    for (uint64_t i = 0; span->kind == SPAN_DATA && i < span->count; i++) {
        bool only_suspects = *(bool *)skips_shared && !survey_touches(span->block + i, 1);
        if (!volume_visit_children(span->block + i, print_child, &only_suspects))
            return false;
    }
    return true;
}

bool listing_list(uint32_t directory, bool skips_shared)
{
    Inode inode;
    return volume_read_inode(directory, &inode) &&
           volume_visit_spans(&inode, print_children, &skips_shared) && end_listing();
}
