/* The HTTP server. Each connection has a thread, on which its calls may block. */
#pragma once

#include "daemon/ops/ops.h"

/* Lives as long as the process. */
typedef struct {
    int listener;
    char *url;
    char *certificate; /* as PEM; both are NULL for plain HTTP */
    char *key;
    struct MHD_Daemon *daemon;
} Server;

/* Takes the address, so that a mistake shows before anything else is done. */
bool server_open(Server *server, const char *address, const char *certificate_path,
                 const char *key_path, GError **error);

bool server_start(Server *server, Service *service, GError **error);
