#include "guest/inspector/attributes.h"

#include "daemon/util/io.h"
#include "guest/inspector/volume.h"

#include <fcntl.h>
#include <sys/xattr.h>

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static bool append(Attributes *attributes, const char *path, const char *name)
{
    uint32_t size;
    size_t start = attributes->size + strlen(name) + 1 + sizeof size;
    errno = E2BIG;
    if (start >= sizeof attributes->data)
        return false;
    ssize_t got = getxattr(path, name, attributes->data + start, sizeof attributes->data - start);
    if (got < 0)
        return false;

    size = (uint32_t)got;
    memcpy(stpcpy(attributes->data + attributes->size, name) + 1, &size, sizeof size);
    attributes->size = (uint32_t)start + size;
    return true;
}

bool attributes_read(uint32_t inode, Attributes *attributes)
{
    static char list[MAX_ATTRIBUTES_BYTES];
    static const char *names[sizeof list / 2];
    char path[32];
    auto_fd int fd = volume_open_inode(inode, O_PATH);
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    ssize_t size = fd < 0 ? -1 : listxattr(path, list, sizeof list);

    size_t count = 0;
    for (const char *name = list; name - list < size; name += strlen(name) + 1)
        names[count++] = name;
    qsort(names, count, sizeof *names, compare_names);

    attributes->size = 0;
    for (size_t i = 0; i < count; i++)
        if (!append(attributes, path, names[i]))
            return false;
    return size >= 0;
}
