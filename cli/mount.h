/* A directory of this host, live in a sandbox for as long as a command is attached. */
#pragma once

#include "cli/attach.h"

#define MOUNT_POINT "/mnt/host"

/* The real path of `given`, if it is a directory and can be served in confinement. */
char *mount_check(const char *given, GError **error);

/* As attach_run, with a checked `directory` mounted. A login shell on a terminal is started anew,
 * with the mount, after a rollback. If the mount `is_optional`, its failure is only a notice. */
bool mount_attach(Client *client, const Attachment *attachment, const char *directory,
                  bool is_optional, int *exit_code, GError **error);
