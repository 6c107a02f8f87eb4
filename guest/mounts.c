#include "guest/mounts.h"

#include <mntent.h>
#include <stdio.h>
#include <string.h>
#include <sys/mount.h>

void mounts_drop_fuse(void)
{
    FILE *mounts = setmntent("/proc/self/mounts", "r");
    if (!mounts)
        return;

    /* An outer mount comes first and takes the inner ones along, so no path leads through one. */
    for (const struct mntent *entry; (entry = getmntent(mounts));)
        if (strncmp(entry->mnt_type, "fuse", strlen("fuse")) == 0)
            umount2(entry->mnt_dir, MNT_FORCE | MNT_DETACH | UMOUNT_NOFOLLOW);
    endmntent(mounts);
}
