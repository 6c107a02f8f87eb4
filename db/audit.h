/* Who did what. An entry is begun before its action, so the action's commit makes it durable. */
#pragma once

#include "db/callers.h"

/* See migrations/ for what the fields mean. */
typedef struct {
    int64_t sequence;
    char *at;
    char *action;
    char *target;
    char *result;
    char *outcome;
    char *key_id;
    char *email;
    char *address;
} AuditEntry;

typedef struct {
    const char *workspace_id;
    const char *key_id; /* this and the rest are NULL for the daemon itself */
    const char *member_id;
    const char *address;
} Actor;

/* Sets `sequence`. A workspace keeps its last `limit` entries. */
bool db_audit_begin(Db *db, const Actor *actor, const char *action, const char *target,
                    int64_t limit, int64_t *sequence, GError **error);
bool db_audit_end(Db *db, const Actor *actor, int64_t sequence, const char *target,
                  const char *result, const char *outcome, GError **error);

/* Newest first: the workspace's for an owner, and otherwise the member's own. */
GPtrArray *db_audit_list(Db *db, const Caller *caller, Page page, GError **error);
