/* Starts a command in the workload, without ever waiting for it. */
#pragma once

#include "guest/frames.h"

#include <sys/types.h>

typedef struct {
    pid_t pid;   /* also its process group */
    int fds[3];  /* our ends of its standard streams, non-blocking; a terminal has no third */
    int failure; /* holds an ExitMessage if the child died before its program started */
} Child;

/* `command` is what the COMMAND frames carried. Gives false with errno set. */
bool spawn(const RunMessage *run, const Buffer *command, Child *child);
