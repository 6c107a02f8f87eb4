/* OpenSSH's sftp-server, confined so that one directory is all that it can read or write. */
#pragma once

#include "cli/child.h"

/* Where the server sees that directory. */
#define SFTP_DIRECTORY "/host"

#define SFTP_REMEDY \
    "As root, run: apt-get install bubblewrap openssh-sftp-server. Unless your kernel lets you " \
    "make user namespaces, also: sysctl kernel.unprivileged_userns_clone=1 " \
    "user.max_user_namespaces=10000"

/* Gives a socket that speaks SFTP, or -1. The caller ends `server` in either case. */
int sftp_start(Child *server, const char *directory, GError **error);

/* Whether sftp_start works here. */
bool sftp_probe(const char *directory, GError **error);
