#include "db/events.h"

#include "db/sql.h"

static void event_free(gpointer data)
{
    g_autofree Event *event = data;
    g_free(event->type);
    g_free(event->sandbox_id);
    g_free(event->snapshot_id);
    g_free(event->status);
    g_free(event->at);
}

static gpointer read_event(Row *row)
{
    Event *event = g_new(Event, 1);
    event->sequence = row_number(row);
    event->type = row_text(row);
    event->sandbox_id = row_text(row);
    event->snapshot_id = row_text(row);
    event->status = row_text(row);
    event->at = row_text(row);
    return event;
}

bool db_event_range(Db *db, int64_t *forgotten, int64_t *last, GError **error)
{
    return sql_get_number(db, "SELECT max(sequence) FROM events", NULL, last, error) &&
           sql_get_number(db, "SELECT min(sequence) - 1 FROM events", NULL, forgotten, error);
}

GPtrArray *db_event_list(Db *db, const char *workspace_id, int64_t cursor, int64_t last,
                         GError **error)
{
    static const RowType event_row = { read_event, event_free };
    return sql_select(db,
                      "SELECT e.sequence, type, s.id, snapshot_id, e.status, at FROM events e "
                      "CROSS JOIN sandboxes s ON s.id = sandbox_id WHERE workspace_id = ? "
                      "AND e.sequence > ? AND e.sequence <= ? ORDER BY e.sequence",
                      PARAMS(TEXT(workspace_id), NUMBER(cursor), NUMBER(last)), &event_row, error);
}
