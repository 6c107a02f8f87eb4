#include "guest/paths.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define OPEN_DIRECTORIES 32

static bool make_directory(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return errno == ENOENT && (mkdir(path, 0755) == 0 || errno == EEXIST);
    errno = ENOTDIR;
    return S_ISDIR(status.st_mode);
}

bool path_make_directories(char *path)
{
    if (make_directory(path))
        return true;

    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool made = make_directory(path);
        *slash = '/';
        if (!made)
            return false;
    }
    return make_directory(path);
}

bool path_walk(const char *path, PathVisitor visit)
{
    return nftw(path, visit, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    return remove(path);
}

bool path_remove_tree(const char *path)
{
    return path_walk(path, remove_entry);
}

static int is_child(const struct dirent *entry)
{
    return strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0;
}

int path_list(int directory, struct dirent ***entries)
{
    return scandirat(directory, ".", entries, is_child, alphasort);
}
