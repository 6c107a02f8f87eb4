/* All that travels with a snapshot but its pages. */
#pragma once

#include "daemon/store/checkpoint.h"
#include "daemon/vm/machine.h"

#include <jansson.h>

#define MAX_DESCRIPTION_BYTES (8U << 20)

/* Its texts belong to `json`, or if that is NULL to whoever filled it in. */
typedef struct {
    json_t *json;

    const char *id;
    const char *name;
    const char *parent_id; /* may be NULL */
    const char *created_at;
    int64_t sequence; /* orders the snapshots of one sandbox */
    json_t *labels;
    bool pinned;
    const char *origin;
    const char *sandbox_id;
    const char *sandbox_name;
    const char *region;
    const char *image;
    bool networked;
    const char *directory;
    GStrv environment;

    Machine machine; /* without `boot`, which only the kernel itself can vouch for */
    bool responsive;
    uint64_t part_bytes[PART_COUNT];
    guint blobs;
} Description;

/* Only for one that was parsed. */
void description_free(Description *description);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Description, description_free)

/* Takes the machine and the sizes from `checkpoint`. Refuses what description_parse would. */
json_t *description_encode(const Description *description, const Checkpoint *checkpoint,
                           GError **error);

/* From a stranger: every field is checked, and none is ever used as a path. */
Description *description_parse(json_t *json, GError **error);
