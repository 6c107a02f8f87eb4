/* How a sandbox's snapshots descend from each other. */
#pragma once

#include "cli/client.h"

typedef struct {
    json_t *sandbox;
    json_t *snapshots; /* newest first, so each is before its parent */
    GHashTable *by_id;
} History;

bool history_read(History *history, Client *client, const char *sandbox, GError **error);
void history_clear(History *history);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(History, history_clear)

/* Each gives NULL if the sandbox has no such snapshot. The head is the one it stands on. */
json_t *history_find(const History *history, const char *id);
json_t *history_head(const History *history);
json_t *history_parent(const History *history, const json_t *snapshot);
