/* What must be put right before a rewound or forked workload runs. */
#pragma once

#include "guest/protocol.h"

/* Lays files in memory over /etc/hostname and /etc/machine-id, so that renaming a fork neither
 * waits for its disk nor writes to it. Also over /etc/hosts, unless the image has another way to
 * look up its own name. */
void identity_prepare(void);

/* Sets the clock, reseeds the kernel's randomness, and takes on the sandbox's names. */
void identity_apply(const SyncMessage *message);

/* The clock stands still during a pause. This never sets it back. */
void identity_catch_up(int64_t time_us);
