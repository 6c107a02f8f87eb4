/* Who is calling: keys, and the members and workspaces behind them. */
#pragma once

#include "db/db.h"

typedef struct {
    char *key_id;
    char *scope;
    char *member_id;
    char *email;
    char *role;
    char *workspace_id;
    char *workspace_name;

    /* Set if the call came with an Idempotency-Key; see requests.h. */
    char *request_key;
    char *request_fingerprint;
} Caller;

void caller_free(Caller *caller);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Caller, caller_free)

Caller *db_caller_for_key(Db *db, const char *key, GError **error);

/* Makes a key, and its workspace and member if they are new. Only its hash is kept. */
char *db_key_create(Db *db, const char *workspace, const char *email, const char *scope,
                    GError **error);
