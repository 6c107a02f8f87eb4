/* Who is calling: keys, and the members and workspaces behind them. */
#pragma once

#include "db/db.h"

/* Of a key, token or ticket. 200 bits, so a plain hash is enough. */
#define SECRET_LENGTH 40

char *secret_hash(const char *secret);

/* A key's record. It also stands for whoever shows that key. */
typedef struct {
    char *key_id;
    char *key_name;
    char *scope;
    bool is_operator;
    char *created_at;
    char *expires_at;
    char *member_id;
    char *email;
    char *role;
    char *workspace_id;
    char *workspace_name;

    char *sign_in_id; /* set if a console's token was shown in place of the key */

    /* Set if the call came with an Idempotency-Key; see requests.h. */
    char *request_key;
    char *request_fingerprint;
} Caller;

void caller_free(Caller *caller);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Caller, caller_free)

static inline bool caller_is_owner(const Caller *caller)
{
    return caller->is_operator || g_str_equal(caller->role, "owner");
}

/* None of these finds a key that has expired. */
Caller *db_caller_for_key(Db *db, const char *key, GError **error);

/* These see all keys for an operator or with no `caller`, the workspace's for an owner, and
 * otherwise the member's own. */
Caller *db_key_get(Db *db, const Caller *caller, const char *id, GError **error);
GPtrArray *db_key_list(Db *db, const Caller *caller, GError **error);

typedef struct {
    const char *workspace;
    const char *email;
    const char *role; /* NULL keeps a member's; a new one owns the workspace if it is the first */
    const char *name;
    const char *scope;
    const char *expires_at; /* may be NULL */
    bool is_operator;
} KeyOrder;

/* Makes a key, and its workspace and member if they are new. Only its hash is kept. */
char *db_key_create(Db *db, const Caller *caller, const KeyOrder *order, GError **error);
bool db_key_delete(Db *db, const Caller *caller, const char *id, GError **error);
