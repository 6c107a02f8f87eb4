/* The programs that Cairn brings along in the initramfs, so that an image needs none. */
#pragma once

#include <stdbool.h>

#define TOOLS_DIRECTORY "/run/cairn"

/* BusyBox, whose shell has the usual commands built in. */
#define TOOLS_SHELL TOOLS_DIRECTORY "/sh"

/* Before the root changes. Gives a descriptor for tools_install, or -1. */
int tools_take(void);

/* After it has. Fails with errno set. */
bool tools_install(int tools);

/* Before a login shell, whose /etc/profile would otherwise lose the image's PATH. */
void tools_keep_path(void);
