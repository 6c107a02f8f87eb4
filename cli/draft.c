#include "cli/draft.h"

#include "cli/signals.h"
#include "daemon/util/random.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
    volatile int directory;
    char name[32];
} draft = { .directory = -1 };

static void draft_remove(void)
{
    if (draft.directory >= 0)
        unlinkat(draft.directory, draft.name, 0);
    draft.directory = -1;
}

/* Only like replaces like, so a device, or a link such as /dev/stdout, is never lost to a file. */
static bool draft_begin(const Place *place, mode_t type, GError **error)
{
    struct stat old;
    if (fstatat(place->directory, place->name, &old, AT_SYMLINK_NOFOLLOW) == 0 &&
        (old.st_mode & S_IFMT) != type)
        return fail(error, ERROR_INVALID_STATE, "%s exists, and is not a %s", place->shown,
                    type == S_IFLNK ? "link" : "regular file");

    if (!*draft.name) {
        g_autofree char *name = random_name(".cairn-", 16);
        g_strlcpy(draft.name, name, sizeof draft.name);
        signals_before_ending(draft_remove);
    }
    draft.directory = place->directory;
    return true;
}

int draft_file(const Place *place, GError **error)
{
    if (!draft_begin(place, S_IFREG, error))
        return -1;
    int fd = openat(place->directory, draft.name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        fail_errno(error, "cannot create %s", place->shown);
    return fd;
}

bool draft_link(const Place *place, const char *target, GError **error)
{
    return draft_begin(place, S_IFLNK, error) &&
           (symlinkat(target, place->directory, draft.name) == 0 ||
            fail_errno(error, "cannot create %s", place->shown));
}

bool draft_end(const Place *place, bool is_whole, GError **error)
{
    bool kept =
        is_whole && (renameat(place->directory, draft.name, place->directory, place->name) == 0 ||
                     fail_errno(error, "cannot create %s", place->shown));
    draft_remove();
    return kept;
}
