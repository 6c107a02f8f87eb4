/* The daemon's end of a helper's socket (see helpers/call.h), and a grip on its process.
 * The helper may be hostile: every wait is bounded, and the caller says how much to read. */
#pragma once

#include "daemon/util/error.h"

#include <stdint.h>
#include <sys/types.h>

typedef struct {
    const char *name; /* for messages */
    char *path;
    uint32_t version; /* the newest that we speak */
    int timeout_s;
    int socket;
    pid_t pid;
    int pidfd;
    uint32_t helper_version; /* as of its last reply */
    GTimeSpan patience;      /* what is left of the time-out, for this reply */
} Link;

Link *link_open(const char *name, const char *directory, const char *socket, uint32_t version,
                int timeout_s, int wait_ms, GError **error);

/* Kills the process, waits for it to end, and frees the link. */
void link_kill(Link *link);
void link_signal(const Link *link, int signal);
bool link_is_alive(const Link *link);

typedef struct {
    uint32_t operation;
    uint64_t argument;
    const void *body;
    size_t size;
    const int *fds;
    size_t n_fds;
    bool is_prompt; /* a working helper takes no time over it, so link_call waits only seconds */
} Call;

bool link_call(Link *link, const Call *call, void *reply, size_t size, GError **error);

/* The steps of link_call. A caller that does not read a whole reply must link_abandon it. */
bool link_send(Link *link, const Call *call, GError **error);
bool link_await(Link *link, GError **error);
bool link_read(Link *link, void *data, size_t size, GError **error);
void link_abandon(Link *link);
