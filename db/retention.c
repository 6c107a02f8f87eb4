#include "db/retention.h"

#include "db/sql.h"

/* A rule counts only the snapshots that it may remove, from the newest; ?1 is 1 if a newer one is
 * coming. It spares the newest at any age, so that an idle sandbox is never left with none. */
#define DUE(sandboxes, snapshots) \
    "(SELECT id, sandbox_id FROM (SELECT p.id, sandbox_id, keep_last, max_age_seconds, " \
    "unixepoch() - unixepoch(p.created_at) AS age, " \
    "?1 + row_number() OVER (PARTITION BY sandbox_id ORDER BY p.sequence DESC) AS place " \
    "FROM sandboxes s CROSS JOIN snapshots p ON p.sandbox_id = s.id " \
    "WHERE status != 'deleted' AND keep_last + max_age_seconds > 0 " sandboxes \
    " AND (include_named OR origin != 'named') AND (include_pinned OR NOT pinned)) " \
    "WHERE (keep_last AND place > keep_last) " \
    "OR (max_age_seconds AND age > max_age_seconds AND place > 1) " \
    "UNION SELECT id, sandbox_id FROM snapshots " \
    "WHERE expires_at <= " SQL_NOW " AND NOT pinned " snapshots ")"

GPtrArray *db_due_snapshots(Db *db, const Sandbox *sandbox, const NewSnapshot *coming,
                            GError **error)
{
    const Retention *rule = &sandbox->policy.retention;
    bool counts = coming && (rule->include_named || coming->origin != ORIGIN_NAMED) &&
                  (rule->include_pinned || !coming->tags->pinned);
    return sql_select(db, "SELECT id FROM " DUE("AND s.id = ?2", "AND sandbox_id = ?2"),
                      PARAMS(NUMBER(counts), TEXT(sandbox->id)), &text_row, error);
}

GPtrArray *db_sandboxes_with_due_snapshots(Db *db, GError **error)
{
    return sql_select(db, "SELECT DISTINCT sandbox_id FROM " DUE("", ""), PARAMS(NUMBER(0)),
                      &text_row, error);
}
