/* The helper's side of call.h, on libc alone. */
#pragma once

#include "daemon/helpers/call.h"
#include "daemon/util/io.h"

typedef struct {
    int socket;
    uint32_t version;
    HelperCall call;
    void *body;
    int fds[IO_MAX_FDS]; /* closed after the call, unless the handler sets them to -1 */
    size_t n_fds;
} Request;

/* Gives false to drop the connection. */
typedef bool (*RequestHandler)(Request *request);

/* Replies with success and `body`, or else with errno. */
bool serve_reply(const Request *request, bool succeeded, const void *body, size_t size);

/* Listens at `path`, and serves one connection after another on a thread of its own. */
bool serve_start(const char *path, uint32_t version, RequestHandler handler);
