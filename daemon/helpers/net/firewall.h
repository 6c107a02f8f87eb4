/* The gateway's nftables table. It belongs to this process: no one else can change or flush it,
 * and it goes when we do. Any thread may call in. */
#pragma once

#include "daemon/util/error.h"

#include <sys/types.h>

/* Runs the commands as one transaction. The first call makes the table. */
bool firewall_configure(const char *commands, GError **error);
void firewall_set_name(const char *table);

/* A user is subject to the rules until each hold on it is released. */
bool firewall_hold(uid_t uid, GError **error);
void firewall_release(uid_t uid);
