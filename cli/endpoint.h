/* Where the daemon is, and the key for it. */
#pragma once

#include "daemon/util/error.h"

typedef struct {
    char *url; /* with no slash at its end */
    char *key;
    char *key_source; /* the variable or the file */
    char *authority;  /* for a Host header */
    char *base_path;
    bool is_loopback;
} Endpoint;

/* `state_dir` is the one that the command line gave, or NULL. */
Endpoint *endpoint_find(const char *state_dir, GError **error);
void endpoint_free(Endpoint *endpoint);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Endpoint, endpoint_free)

/* Our environment, set so that another cairn finds the same daemon. */
GStrv endpoint_export(const Endpoint *endpoint);

/* `given`, else the environment's. NULL stands for the default ones. */
const char *endpoint_state_dir(const char *given);
