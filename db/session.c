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
    session->environment = g_new0(char *, json_array_size(entries) + 1);
    for (size_t i = 0; i < json_array_size(entries); i++)
        session->environment[i] = g_strdup(json_string_value(json_array_get(entries, i)));
}

char *session_encode_environment(const Session *session)
{
    json_auto_t *entries = json_array();
    for (char **entry = session->environment; entry && *entry; entry++)
        json_array_append_new(entries, json_string(*entry));
    return json_dumps(entries, JSON_COMPACT);
}
