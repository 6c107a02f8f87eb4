/* Walks the disk's own filesystem, beneath whatever is mounted on it. */
#include "guest/export.h"

#include "daemon/util/io.h"
#include "guest/contents.h"
#include "guest/entries.h"
#include "guest/paths.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <unistd.h>

typedef struct Known {
    struct Known *next;
    struct Known *parent;
    FileEntry entry;
    enum {
        SAME,
        CHANGED,
        GONE
    } fate;
    char path[];
} Known;

/* A directory on the way to the current path. It is printed once anything needs it. */
typedef struct Ancestor {
    struct Ancestor *parent;
    FileEntry entry;
    size_t length;
    bool printed;
} Ancestor;

static struct {
    char **excluded;
    bool has_contents;
    Known *ahead; /* the part of the index that the walk has not passed */
    char path[PATH_MAX];
} walk;

static bool lies_under(const char *path, const Known *directory)
{
    size_t length = directory->entry.name_size;
    return strncmp(path, directory->path, length) == 0 && path[length] == '/';
}

static bool read_index(void)
{
    Known *previous = NULL;
    for (Entry entry; entry_scan(&entry);) {
        Known *known = calloc(1, sizeof *known + entry.header.name_size + 1);
        if (!known)
            return false;
        known->entry = entry.header;
        memcpy(known->path, entry.name, entry.header.name_size);

        known->parent = previous;
        while (known->parent && !lies_under(known->path, known->parent))
            known->parent = known->parent->parent;
        *(previous ? &previous->next : &walk.ahead) = known;
        previous = known;
    }
    return true;
}

/* In a walk, a directory's contents come before its next sibling. */
static int rank(unsigned char byte)
{
    return byte == '/' ? 1 : 2 * byte;
}

/* The index was made by the same walk, so paths are asked for in its order. */
static const Known *look_up(const char *path)
{
    for (; walk.ahead; walk.ahead = walk.ahead->next) {
        const char *known = walk.ahead->path;
        size_t i = 0;
        while (known[i] && known[i] == path[i])
            i++;
        if (rank(known[i]) >= rank(path[i]))
            return known[i] == path[i] ? walk.ahead : NULL;
    }
    return NULL;
}

static bool is_excluded(const char *path)
{
    for (char **item = walk.excluded; *item; item++)
        if (**item == '/' ? strcmp(*item + 1, path) == 0 : strcmp(*item, basename(path)) == 0)
            return true;
    return false;
}

/* Only a directory that has changed can have lost a child. */
static void print_if_deleted(int root, Known *known)
{
    const Known *parent = known->parent;
    if ((parent && parent->fate == GONE) || is_excluded(known->path)) {
        known->fate = GONE;
        return;
    }
    if (parent && parent->fate == SAME && !S_ISDIR(known->entry.mode))
        return;

    struct stat status;
    if (fstatat(root, known->path, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
        S_ISDIR(status.st_mode) == S_ISDIR(known->entry.mode)) {
        known->fate = entry_is_unchanged(&known->entry, &status) ? SAME : CHANGED;
        return;
    }
    known->fate = GONE;
    entry_print((FileEntry){ .kind = ENTRY_DELETED }, known->path, -1, NULL);
}

static bool print_contents(int directory, const char *name, const struct stat *status)
{
    auto_fd int fd = status->st_size ? openat(directory, name, O_RDONLY) : -1;
    return contents_print(fd, status);
}

static void print_ancestors(Ancestor *ancestor)
{
    if (!ancestor || ancestor->printed)
        return;
    print_ancestors(ancestor->parent);
    entry_print(ancestor->entry, strndupa(walk.path, ancestor->length), -1, NULL);
    ancestor->printed = true;
}

static bool visit_children(int directory, Ancestor *ancestor);

static bool visit(int directory, const char *name, Ancestor *parent)
{
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return entry_blame(walk.path);
    FileEntry entry = entry_describe(&status);
    const Known *known = look_up(walk.path);
    bool is_wanted = !known || !entry_is_unchanged(&known->entry, &status);

    if (S_ISDIR(entry.mode)) {
        Ancestor self = { parent, entry, strlen(walk.path), false };
        if (is_wanted)
            print_ancestors(&self);
        auto_fd int fd = openat(directory, name, O_RDONLY | O_DIRECTORY);
        return visit_children(fd, &self);
    }
    if (!is_wanted || (!S_ISREG(entry.mode) && !S_ISLNK(entry.mode)))
        return true;

    print_ancestors(parent);
    entry_print(entry, walk.path, directory, name);
    return !walk.has_contents || !S_ISREG(entry.mode) || print_contents(directory, name, &status) ||
           entry_blame(walk.path);
}

static bool visit_children(int directory, Ancestor *ancestor)
{
    struct dirent **children;
    int count = path_list(directory, &children);
    if (count < 0)
        return entry_blame(walk.path);

    size_t length = ancestor ? ancestor->length + 1 : 0;
    if (ancestor)
        walk.path[ancestor->length] = '/';
    for (int i = 0; i < count; i++) {
        const char *name = children[i]->d_name;
        errno = ENAMETOOLONG;
        if (!memccpy(walk.path + length, name, '\0', sizeof walk.path - length))
            return entry_blame(name);
        if (!is_excluded(walk.path) && !visit(directory, name, ancestor))
            return false;
        free(children[i]);
    }
    free(children);
    return true;
}

static int begin_walk(char **excluded)
{
    contents_buffer_output();
    walk.excluded = excluded;
    return open_tree(AT_FDCWD, "/", OPEN_TREE_CLONE);
}

bool export_index(char **excluded)
{
    auto_fd int root = begin_walk(excluded);
    return root >= 0 && visit_children(root, NULL);
}

bool export_tree(char **excluded)
{
    auto_fd int root = begin_walk(excluded);
    if (root < 0 || !read_index())
        return false;

    for (Known *known = walk.ahead; known; known = known->next)
        print_if_deleted(root, known);
    walk.has_contents = true;
    return visit_children(root, NULL);
}
