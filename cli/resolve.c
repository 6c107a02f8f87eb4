#include "cli/resolve.h"

#include "daemon/util/random.h"

#define SANDBOX_PREFIX "sbx_"
#define SNAPSHOT_PREFIX "snp_"

/* Without its prefix, a mistyped name could pass for the start of some other record's id. */
static bool starts_an_id(const char *text, const char *prefix)
{
    return g_str_has_prefix(text, prefix) && strlen(text) > strlen(prefix);
}

static char *pick(const json_t *records, const char *kind, const char *prefix, const char *text,
                  bool by_name, GError **error)
{
    g_autofree char *name = by_name ? g_utf8_normalize(text, -1, G_NORMALIZE_NFC) : NULL;
    g_autoptr(GString) ids = g_string_new(NULL);
    guint count = 0;

    size_t i;
    const json_t *record;
    json_array_foreach (records, i, record) {
        const char *id = record_text(record, "id");
        bool matches = (starts_an_id(text, prefix) && g_str_has_prefix(id, text)) ||
                       (*text && g_strcmp0(record_text(record, "name"), name) == 0);
        if (matches && id_is_valid(id, prefix))
            g_string_append_printf(ids, "%s%s", count++ ? ", " : "", id);
    }

    if (count == 1)
        return g_strdup(ids->str);
    if (count)
        fail(error, ERROR_INVALID_REQUEST, "'%s' is ambiguous; give the %s by its id alone: %s",
             text, kind, ids->str);
    else
        fail(error, ERROR_NOT_FOUND, "there is no %s '%s'", kind, text);
    return NULL;
}

char *resolve_sandbox(Client *client, const char *text, GError **error)
{
    if (id_is_valid(text, SANDBOX_PREFIX))
        return g_strdup(text);

    json_auto_t *reply = client_get(client, "/v1/sandboxes", error);
    return reply ? pick(json_object_get(reply, "sandboxes"), "sandbox", SANDBOX_PREFIX, text,
                        g_utf8_validate(text, -1, NULL), error)
                 : NULL;
}

json_t *resolve_list_snapshots(Client *client, const char *sandbox, GError **error)
{
    if (!sandbox)
        return client_get(client, "/v1/snapshots", error);

    g_autofree char *id = resolve_sandbox(client, sandbox, error);
    g_autofree char *path = g_strconcat("/v1/snapshots?sandbox=", id, NULL);
    return id ? client_get(client, path, error) : NULL;
}

bool resolve_means_snapshot(const char *text)
{
    return text[strcspn(text, ":/")] == ':' || starts_an_id(text, SNAPSHOT_PREFIX);
}

char *resolve_snapshot(Client *client, const char *sandbox, const char *text, GError **error)
{
    const char *colon = strchr(text, ':');
    if (!sandbox && colon) {
        g_autofree char *owner = g_strndup(text, (gsize)(colon - text));
        return resolve_snapshot(client, owner, colon + 1, error);
    }
    if (!sandbox && id_is_valid(text, SNAPSHOT_PREFIX))
        return g_strdup(text);
    if (!sandbox && !starts_an_id(text, SNAPSHOT_PREFIX)) {
        fail(error, ERROR_BAD_REQUEST, "a snapshot's name needs its sandbox, as in 'SANDBOX:%s'",
             text);
        return NULL;
    }

    json_auto_t *reply = resolve_list_snapshots(client, sandbox, error);
    return reply ? pick(json_object_get(reply, "snapshots"), "snapshot", SNAPSHOT_PREFIX, text,
                        sandbox && g_utf8_validate(text, -1, NULL), error)
                 : NULL;
}
