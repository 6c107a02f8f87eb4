#include "guest/entries.h"
#include "guest/input.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

FileEntry entry_describe(const struct stat *status)
{
    return (FileEntry){ .size = (uint64_t)status->st_size,
                        .modified = status->st_mtime,
                        .changed_ns = (uint64_t)status->st_ctime * 1000000000 +
                                      (uint64_t)status->st_ctim.tv_nsec,
                        .inode = status->st_ino,
                        .mode = status->st_mode,
                        .uid = status->st_uid,
                        .gid = status->st_gid };
}

bool entry_is_unchanged(const FileEntry *earlier, const struct stat *now)
{
    return earlier->inode == now->st_ino && earlier->changed_ns == entry_describe(now).changed_ns;
}

void entry_print(FileEntry entry, const char *name, int directory, const char *path)
{
    char target[PATH_MAX - 1];
    ssize_t size = S_ISLNK(entry.mode) ? readlinkat(directory, path, target, sizeof target) : 0;
    entry.name_size = (uint32_t)strlen(name);
    entry.target_size = size < 0 ? 0 : (uint32_t)size;

    fwrite(&entry, sizeof entry, 1, stdout);
    fputs(name, stdout);
    fwrite(target, 1, entry.target_size, stdout);
}

static bool scan_text(char *text, size_t size)
{
    if (size >= PATH_MAX)
        return false;
    text[size] = '\0';
    return input_read(text, size);
}

bool entry_scan(Entry *entry)
{
    return input_read(&entry->header, sizeof entry->header) &&
           scan_text(entry->name, entry->header.name_size) &&
           scan_text(entry->target, entry->header.target_size);
}

bool entry_blame(const char *path)
{
    int cause = errno;
    fputs(path, stderr);
    errno = cause;
    return false;
}
