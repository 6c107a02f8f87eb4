/* client.env, which gives this host's own clients an address and an operator's key. */
#pragma once

#include "daemon/ops/ops.h"

/* Keeps the key that is there while it is valid. `url` must last as long as the process. */
bool client_file_write(Service *service, const char *url, GError **error);

/* The same, with the last `url`. */
bool client_file_renew(Service *service, GError **error);
