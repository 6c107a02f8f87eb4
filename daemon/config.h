/* The daemon's settings: command-line options, or the same names in a file. Read-only once loaded.
 */
#pragma once

#include "daemon/util/error.h"

typedef struct {
    char *state_dir;
    char *cache_dir;
    char *runtime_dir;
    char *listen;
    char *tls_certificate; /* both are NULL for plain HTTP */
    char *tls_key;
    char *allow_origins;
    char *region;

    char *libvirt_uri; /* NULL for the embedded driver */
    char *accelerator;
    char *cpu_model;
    char *page_tracking;
    char *image_packages;
    char *private_registries;
    int image_limit_mb;
    char *network;
    char *network_allow;
    char *bucket_url; /* NULL if there is no bucket */
    char *bucket_prefix;
    char *bucket_region;
    char *bucket_credentials;
    char *bucket_key; /* NULL for plaintext */
    gboolean bucket_plaintext;
    int first_uid;
    int uid_count;

    int snapshot_limit;
    int spares;
    int rate_limit;
    int audit_log_limit;
    int scrub_interval_s;
    int running_limit;
    int memory_limit_mb;
    int memory_headroom_mb;
    int memory_reserve_mb;
    int disk_reserve_mb;
    int write_ahead_mb;

    gboolean audit;
    char *fault_file;

    char *program_dir; /* where the helpers, the agent and the image builder lie */
} Config;

/* Exits after printing --help or --version. The result lives as long as the process. */
const Config *config_load(char **arguments, GError **error);
