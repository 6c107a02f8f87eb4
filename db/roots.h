/* The records that keep checkpoints alive. */
#pragma once

#include "db/db.h"

typedef enum {
    ROOT_SANDBOX,
    ROOT_SNAPSHOT,
    ROOT_IMAGE,
    ROOT_BOOTED_IMAGE, /* has its image's id and name */
    ROOT_PARTIAL_PULL,
} RootKind;

typedef struct {
    RootKind kind;
    uint64_t checkpoint;
    char *id;
    char *name;
    char *sandbox_id; /* these two are NULL for the other kinds */
    char *workspace_id;
} Root;

/* Each sandbox, oldest first, is followed by its snapshots, newest first. */
GPtrArray *db_list_roots(Db *db, GError **error);

/* Only their checkpoints, as a GArray of uint64_t. */
GArray *db_list_checkpoints(Db *db, GError **error);
bool db_newest_checkpoint(Db *db, uint64_t *checkpoint, GError **error);

/* Notes what is wrong with a root's checkpoint, or with NULL that nothing is. What can be
 * made again is forgotten instead. */
bool db_root_set_damage(Db *db, const Root *root, const char *damage, GError **error);
