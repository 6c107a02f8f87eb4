/* A wire carries frames between one QEMU and its stack, unread, on a thread of its own. Any thread
 * may call in. */
#pragma once

#include "daemon/util/error.h"

#include <sys/types.h>

/* As GATEWAY_PLUG. Takes over both descriptors. */
bool wire_plug(uid_t uid, int nic, int qemu, GError **error);

bool wires_exist(void);
