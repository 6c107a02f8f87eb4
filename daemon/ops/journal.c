#include "daemon/ops/journal.h"

#include "daemon/ops/metrics.h"
#include "daemon/util/random.h"

#define ID_BYTES 24

struct Deed {
    Service *service;
    const char *action;
    gint64 start;
    int64_t entry; /* 0 if it has none in the audit log */

    char workspace_id[ID_BYTES];
    char key_id[ID_BYTES];
    char target[ID_BYTES];
    char result[ID_BYTES];
};

static void keep_id(char *field, const char *id)
{
    g_autofree char *prefix = g_strndup(id, strlen("sbx_"));
    if (id && !*field && strspn(prefix, G_CSET_a_2_z) == strlen("sbx") &&
        g_str_has_suffix(prefix, "_") && id_is_valid(id, prefix))
        g_strlcpy(field, id, ID_BYTES);
}

static const char *unless_empty(const char *text)
{
    return *text ? text : NULL;
}

/* A full disk must not keep anyone from deleting, so the deed goes on without its entry. */
Deed *deed_begin(Service *service, const Actor *actor, const char *action, const char *target)
{
    Deed *deed = g_new(Deed, 1);
    *deed = (Deed){ .service = service, .action = action, .start = g_get_monotonic_time() };
    if (!actor)
        return deed;

    keep_id(deed->workspace_id, actor->workspace_id);
    keep_id(deed->key_id, actor->key_id);
    keep_id(deed->target, target);

    g_autoptr(GError) error = NULL;
    db_audit_begin(service_db(service), actor, action, unless_empty(deed->target),
                   service_config(service)->audit_log_limit, &deed->entry, &error);
    error_log(&error, "writing the audit log");
    return deed;
}

void deed_describe(Deed *deed, const char *target, const char *result)
{
    keep_id(deed->target, target);
    if (g_strcmp0(result, deed->target) != 0)
        keep_id(deed->result, result);
}

static void write_line(const Deed *deed, const char *outcome, GTimeSpan duration)
{
    const char *fields[][2] = { { "target", deed->target },
                                { "result", deed->result },
                                { "workspace", deed->workspace_id },
                                { "key", deed->key_id } };
    g_autoptr(GString) ids = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        if (*fields[i][1])
            g_string_append_printf(ids, " %s=%s", fields[i][0], fields[i][1]);
    g_message("action=%s outcome=%s%s ms=%.1f", deed->action, outcome, ids->str,
              (double)duration / G_TIME_SPAN_MILLISECOND);
}

void deed_end(Deed *deed, const char *outcome)
{
    GTimeSpan duration = g_get_monotonic_time() - deed->start;
    metrics_count(deed->action, outcome, duration);
    if (*deed->workspace_id)
        write_line(deed, outcome, duration);

    g_autoptr(GError) error = NULL;
    if (deed->entry)
        db_audit_end(service_db(deed->service), &(Actor){ .workspace_id = deed->workspace_id },
                     deed->entry, unless_empty(deed->target), unless_empty(deed->result), outcome,
                     &error);
    error_log(&error, "writing the audit log");
    g_free(deed);
}

bool deed_conclude(Deed *deed, GError *failure, GError **error)
{
    deed_end(deed, failure ? error_name(failure) : "ok");
    if (failure)
        g_propagate_error(error, failure);
    return !failure;
}
