#include "daemon/util/environment.h"
#include "db/sql.h"

#include <jansson.h>

void session_clear(Session *session)
{
    g_clear_pointer(&session->directory, g_free);
    g_clear_pointer(&session->environment, g_strfreev);
}

void session_set(Session *session, const Session *other)
{
    Session copy = { g_strdup(other->directory), g_strdupv(other->environment) };
    session_clear(session);
    *session = copy;
}

void row_session(Row *row, Session *session)
{
    session->directory = row_text(row);
    g_autofree char *text = row_text(row);
    json_auto_t *entries = json_loads(text, 0, NULL);
    session->environment = environment_from_json(entries);
}

char *session_encode_environment(const Session *session)
{
    json_auto_t *entries = environment_to_json(session->environment);
    return json_dumps(entries, JSON_COMPACT);
}
