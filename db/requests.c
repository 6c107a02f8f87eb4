#include "db/requests.h"

#include "db/sql.h"

#define EXPIRED "created_at < unixepoch() - 86400"
#define BULKY_REPLIES "requests INDEXED BY bulky_replies "
#define STALE "length(reply) > 16384 AND created_at < unixepoch() - 600"

void past_request_free(PastRequest *request)
{
    g_free(request->fingerprint);
    g_free(request->subject);
    g_free(request->reply);
    g_free(request);
}

static gpointer read_request(Row *row)
{
    PastRequest *request = g_new(PastRequest, 1);
    request->fingerprint = row_text(row);
    request->subject = row_text(row);
    request->reply = row_text(row);
    return request;
}

PastRequest *db_request_get(Db *db, const Caller *caller, GError **error)
{
    static const RowType request_row = { read_request, (GDestroyNotify)past_request_free };
    return sql_get(
        db, "SELECT fingerprint, subject, reply FROM requests WHERE member_id = ? AND key = ?",
        PARAMS(TEXT(caller->member_id), TEXT(caller->request_key)), &request_row, "request", error);
}

bool sql_commit_for(Transaction *transaction, const Caller *caller, const char *subject,
                    GError **error)
{
    return (!caller || !caller->request_key ||
            sql_run(transaction,
                    "INSERT OR REPLACE INTO requests VALUES (?, ?, ?, ?, unixepoch(), NULL)",
                    PARAMS(TEXT(caller->member_id), TEXT(caller->request_key),
                           TEXT(caller->request_fingerprint), TEXT(subject)),
                    error)) &&
           sql_commit(transaction, error);
}

bool db_request_note(Db *db, const Caller *caller, const char *subject, GError **error)
{
    if (!caller->request_key)
        return true;
    g_autoptr(Transaction) change = sql_begin(db, error);
    return change && sql_commit_for(change, caller, subject, error);
}

bool db_request_set_reply(Db *db, const Caller *caller, const char *reply, GError **error)
{
    return sql_jot(db,
                   "UPDATE requests SET reply = ?, created_at = unixepoch() "
                   "WHERE member_id = ? AND key = ?",
                   PARAMS(TEXT(reply), TEXT(caller->member_id), TEXT(caller->request_key)), NULL,
                   error);
}

bool db_request_forget(Db *db, const Caller *caller, GError **error)
{
    return sql_change(db, "DELETE FROM requests WHERE member_id = ? AND key = ?",
                      PARAMS(TEXT(caller->member_id), TEXT(caller->request_key)), error);
}

bool db_requests_expire(Db *db, GError **error)
{
    int64_t due;
    if (!sql_get_number(db,
                        "SELECT EXISTS (SELECT 1 FROM requests WHERE " EXPIRED ") "
                        "OR EXISTS (SELECT 1 FROM " BULKY_REPLIES "WHERE " STALE ")",
                        NULL, &due, error))
        return false;
    if (!due)
        return true;

    g_autoptr(Transaction) change = sql_begin(db, error);
    return change && sql_run(change, "DELETE FROM requests WHERE " EXPIRED, NULL, error) &&
           sql_run(change, "UPDATE " BULKY_REPLIES "SET reply = NULL WHERE " STALE, NULL, error) &&
           sql_commit(change, error);
}
