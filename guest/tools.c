#include "guest/tools.h"

#include "guest/paths.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *const links[][2] = {
    { TOOLS_DIRECTORY "/reboot", "/usr/local/sbin/reboot" },
    { TOOLS_DIRECTORY "/poweroff", "/usr/local/sbin/poweroff" },
    { TOOLS_DIRECTORY "/profile", "/etc/profile.d/00-cairn.sh" },
};

int tools_take(void)
{
    return open_tree(AT_FDCWD, "/tools", OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC);
}

/* Where the image has something of its own, that stays. */
static bool offer_link(const char *target, const char *path)
{
    return path_make_directories(dirname(strdupa(path))) && symlink(target, path) == 0;
}

bool tools_install(int tools)
{
    for (size_t i = 0; i < sizeof links / sizeof *links; i++)
        offer_link(links[i][0], links[i][1]);
    return mkdir(TOOLS_DIRECTORY, 0755) == 0 &&
           move_mount(tools, "", AT_FDCWD, TOOLS_DIRECTORY, MOVE_MOUNT_F_EMPTY_PATH) == 0 &&
           mount(NULL, TOOLS_DIRECTORY, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY, NULL) == 0;
}

void tools_keep_path(void)
{
    const char *path = getenv("PATH");
    if (path && access("/etc/profile", F_OK) == 0)
        setenv("CAIRN_PATH", path, true);
}
