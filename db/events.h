/* The last changes to sandboxes and snapshots, numbered in order across all workspaces. */
#pragma once

#include "db/db.h"

typedef struct {
    int64_t sequence;
    char *type;
    char *sandbox_id;
    char *snapshot_id; /* one of these two is NULL */
    char *status;
    char *at;
} Event;

/* The events that are kept are those after `forgotten`, up to `last`. */
bool db_event_range(Db *db, int64_t *forgotten, int64_t *last, GError **error);

/* The workspace's events after `cursor`, up to `last`. */
GPtrArray *db_event_list(Db *db, const char *workspace_id, int64_t cursor, int64_t last,
                         GError **error);
