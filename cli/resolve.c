#include "cli/resolve.h"

#include "cli/pushed.h"
#include "daemon/util/random.h"

const Kind kind_sandbox = { "sandbox", "sandboxes", "sbx_" };
const Kind kind_image = { "image", "images", "img_" };
const Kind kind_key = { "key", "keys", "tok_" };
static const Kind snapshots = { "snapshot", "snapshots", "snp_" };
static const Kind pushed = { "pushed snapshot", "snapshots", "snp_" };

static char *pick(const json_t *reply, const Kind *kind, const char *text, bool by_name,
                  GError **error)
{
    g_autofree char *name = by_name && g_utf8_validate(text, -1, NULL)
                                ? g_utf8_normalize(text, -1, G_NORMALIZE_NFC)
                                : NULL;
    g_autoptr(GString) ids = g_string_new(NULL);
    guint count = 0;

    size_t i;
    const json_t *record;
    json_array_foreach (json_object_get(reply, kind->collection), i, record) {
        const char *id = record_text(record, "id");
        bool matches = text_abbreviates_id(text, id, kind->prefix) ||
                       (*text && g_strcmp0(record_text(record, "name"), name) == 0);
        if (matches && id_is_valid(id, kind->prefix))
            g_string_append_printf(ids, "%s%s", count++ ? ", " : "", id);
    }

    if (count == 1)
        return g_strdup(ids->str);
    if (count)
        fail(error, ERROR_INVALID_REQUEST, "'%s' is ambiguous; give the %s by its id alone: %s",
             text, kind->noun, ids->str);
    else
        fail(error, ERROR_NOT_FOUND, "there is no %s '%s'", kind->noun, text);
    return NULL;
}

json_t *resolve_list(Client *client, const Kind *kind, GError **error)
{
    g_autofree char *path = g_strconcat("/v1/", kind->collection, NULL);
    return client_get(client, path, error);
}

/* `*listing` is fetched when it is first needed. */
static char *look_up(Client *client, const Kind *kind, const char *text, json_t **listing,
                     GError **error)
{
    if (id_is_valid(text, kind->prefix))
        return g_strdup(text);
    if (!*listing)
        *listing = resolve_list(client, kind, error);
    return *listing ? pick(*listing, kind, text, true, error) : NULL;
}

char *resolve_sandbox(Client *client, const char *text, GError **error)
{
    json_auto_t *listing = NULL;
    return look_up(client, &kind_sandbox, text, &listing, error);
}

GPtrArray *resolve_each(const Invocation *call, const Kind *kind, GError **error)
{
    json_auto_t *listing = NULL;
    g_autoptr(GPtrArray) ids = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < call->operands->len; i++) {
        g_autofree char *id =
            look_up(call->client, kind, invocation_operand(call, i), &listing, error);
        if (!id)
            return NULL;
        if (!g_ptr_array_find_with_equal_func(ids, id, g_str_equal, NULL))
            g_ptr_array_add(ids, g_steal_pointer(&id));
    }
    return g_steal_pointer(&ids);
}

json_t *resolve_list_snapshots(Client *client, const char *sandbox, const json_t *labels,
                               GError **error)
{
    g_autofree char *id = NULL;
    if (sandbox && !(id = resolve_sandbox(client, sandbox, error)))
        return NULL;

    g_autoptr(GString) path = g_string_new("/v1/snapshots");
    query_add(path, "sandbox", id);
    for (size_t i = 0; i < json_array_size(labels); i++)
        query_add(path, "label", json_string_value(json_array_get(labels, i)));
    return client_get(client, path->str, error);
}

bool resolve_means_snapshot(const char *text)
{
    return text[strcspn(text, ":/")] == ':' || text_starts_id(text, snapshots.prefix);
}

static char *find_snapshot(Client *client, const Kind *kind, const char *sandbox, const char *text,
                           GError **error)
{
    const char *colon = strchr(text, ':');
    if (!sandbox && colon) {
        g_autofree char *owner = g_strndup(text, (gsize)(colon - text));
        return find_snapshot(client, kind, owner, colon + 1, error);
    }
    if (!sandbox && id_is_valid(text, snapshots.prefix))
        return g_strdup(text);
    if (!sandbox && !text_starts_id(text, snapshots.prefix)) {
        fail(error, ERROR_BAD_REQUEST, "a snapshot's name needs its sandbox, as in 'SANDBOX:%s'",
             text);
        return NULL;
    }

    json_auto_t *reply = kind == &pushed ? pushed_list(client, sandbox, error)
                                         : resolve_list_snapshots(client, sandbox, NULL, error);
    return reply ? pick(reply, kind, text, sandbox != NULL, error) : NULL;
}

char *resolve_snapshot(Client *client, const char *sandbox, const char *text, GError **error)
{
    return find_snapshot(client, &snapshots, sandbox, text, error);
}

static char *find_leading(const Invocation *call, const Kind *kind, guint min_more, guint max_more,
                          guint *next, GError **error)
{
    const char *first = invocation_operand(call, 0);
    bool has_sandbox = call->operands->len > 1 && !resolve_means_snapshot(first);
    *next = 1 + has_sandbox;
    guint more = call->operands->len - *next;
    if (more < min_more || more > max_more) {
        invocation_refuse_operands(call, error);
        return NULL;
    }
    return find_snapshot(call->client, kind, has_sandbox ? first : NULL,
                         invocation_operand(call, has_sandbox), error);
}

char *resolve_leading_snapshot(const Invocation *call, guint min_more, guint max_more, guint *next,
                               GError **error)
{
    return find_leading(call, &snapshots, min_more, max_more, next, error);
}

char *resolve_pushed(const Invocation *call, GError **error)
{
    return find_leading(call, &pushed, 0, 0, &(guint){ 0 }, error);
}

char *resolve_sole_snapshot(const Invocation *call, GError **error)
{
    return resolve_leading_snapshot(call, 0, 0, &(guint){ 0 }, error);
}
