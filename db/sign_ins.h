/* Browsers that are signed in to the console. Each holds a token in place of its key. */
#pragma once

#include "db/callers.h"

#define SIGN_IN_TOKEN_PREFIX "console_"

/* Gives the token, of which only the hash is kept. A key's oldest sign-ins make room. */
char *db_sign_in_create(Db *db, const Caller *key, GError **error);
bool db_sign_in_delete(Db *db, const char *id, GError **error);

/* The key's caller, but no operator, and expiring with the token. */
Caller *db_caller_for_token(Db *db, const char *token, GError **error);
Caller *db_caller_for_sign_in(Db *db, const char *id, GError **error);
