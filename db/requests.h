/* Calls that came with an Idempotency-Key.
 *
 * A function that takes a Caller and changes something also notes the caller's request, in the same
 * transaction. So after a crash, a request is on record exactly if its change is. Pass NULL for a
 * change that does not complete the call. */
#pragma once

#include "db/callers.h"

typedef struct {
    char *fingerprint;
    char *subject;
    char *reply; /* NULL if it was never answered */
} PastRequest;

void past_request_free(PastRequest *request);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PastRequest, past_request_free)

PastRequest *db_request_get(Db *db, const Caller *caller, GError **error);

/* For a change outside the database, before it is made. */
bool db_request_note(Db *db, const Caller *caller, const char *subject, GError **error);
bool db_request_forget(Db *db, const Caller *caller, GError **error);

/* Waits for no sync: a request whose reply is lost is still on record, and is not run again. */
bool db_request_set_reply(Db *db, const Caller *caller, const char *reply, GError **error);

/* Forgets requests after a day, and long replies after ten minutes. */
bool db_requests_expire(Db *db, GError **error);
