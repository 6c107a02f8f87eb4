#include "api/upkeep.h"

#include "api/auth.h"
#include "daemon/bucket/shelf.h"
#include "daemon/util/names.h"

#define MAX_SECONDS (INT64_C(10) * 366 * 24 * 60 * 60)

static bool read_retention(const Call *call, Retention *rule, GError **error)
{
    Call inner;
    if (!body_object(call, "retention", "keep_last max_age_seconds include_named include_pinned",
                     &inner, error) ||
        !body_integer(&inner, "keep_last", 1, INT32_MAX, &rule->keep_last, error) ||
        !body_integer(&inner, "max_age_seconds", 1, MAX_SECONDS, &rule->max_age_seconds, error) ||
        !body_boolean(&inner, "include_named", &rule->include_named, error) ||
        !body_boolean(&inner, "include_pinned", &rule->include_pinned, error))
        return false;
    return !inner.body || rule->keep_last || rule->max_age_seconds ||
           fail(error, ERROR_INVALID_REQUEST, "retention needs keep_last or max_age_seconds");
}

bool body_policy(const Call *call, PolicyChange *change, GError **error)
{
    *change = (PolicyChange){ .sets_retention = body_sets(call, "retention"),
                              .sets_schedule = body_sets(call, "snapshot_every_seconds"),
                              .sets_idle_stop = body_sets(call, "idle_stop_seconds"),
                              .sets_auto_push = body_sets(call, "auto_push") };
    if ((change->sets_retention || change->sets_schedule || change->sets_auto_push) &&
        !auth_may_touch_snapshots(call->caller, "retention, snapshot_every_seconds or auto_push",
                                  error))
        return false;

    Policy *policy = &change->to;
    return read_retention(call, &policy->retention, error) &&
           body_boolean(call, "auto_push", &policy->auto_push, error) &&
           (!policy->auto_push || bucket_is_set(service_config(call->service), error)) &&
           body_integer(call, "snapshot_every_seconds", 1, MAX_SECONDS,
                        &policy->snapshot_every_seconds, error) &&
           body_integer(call, "idle_stop_seconds", 1, MAX_SECONDS, &policy->idle_stop_seconds,
                        error);
}

static bool encode_labels(json_t *labels, char **text, GError **error)
{
    *text = json_dumps(labels, JSON_COMPACT);
    return !labels || labels_check(labels, error);
}

bool body_tags(const Call *call, TagsChange *change, GError **error)
{
    *change = (TagsChange){ .sets_labels = body_sets(call, "labels"),
                            .sets_pin = body_has(call, "pinned"),
                            .sets_expiry = body_sets(call, "expires_at") };
    Call labels;
    return body_object(call, "labels", NULL, &labels, error) &&
           encode_labels(labels.body, &change->to.labels, error) &&
           body_boolean(call, "pinned", &change->to.pinned, error) &&
           body_deadline(call, "expires_at", &change->to.expires_at, error);
}

bool query_labels(const Call *call, char **labels, GError **error)
{
    g_auto(GStrv) pairs = NULL;
    if (!query_texts(call, "label", &pairs, error))
        return false;

    json_auto_t *wanted = json_object();
    for (char **pair = pairs; pair && *pair; pair++) {
        g_auto(GStrv) parts = g_strsplit(*pair, "=", 2);
        if (g_strv_length(parts) != 2 || json_object_get(wanted, parts[0]) ||
            json_object_set_new(wanted, parts[0], json_string(parts[1])) < 0)
            return fail(error, ERROR_INVALID_REQUEST,
                        "each label must be KEY=VALUE, with a key of its own");
    }
    return !pairs || encode_labels(wanted, labels, error);
}

static json_t *view_unless_zero(int64_t number)
{
    return number ? json_integer(number) : json_null();
}

void view_add_policy(json_t *view, const Policy *policy)
{
    const Retention *rule = &policy->retention;
    json_object_set_new(view, "retention",
                        rule->keep_last || rule->max_age_seconds
                            ? json_pack("{s:o, s:o, s:b, s:b}", "keep_last",
                                        view_unless_zero(rule->keep_last), "max_age_seconds",
                                        view_unless_zero(rule->max_age_seconds), "include_named",
                                        rule->include_named, "include_pinned", rule->include_pinned)
                            : json_null());
    json_object_set_new(view, "snapshot_every_seconds",
                        view_unless_zero(policy->snapshot_every_seconds));
    json_object_set_new(view, "idle_stop_seconds", view_unless_zero(policy->idle_stop_seconds));
    json_object_set_new(view, "auto_push", json_boolean(policy->auto_push));
}

void view_add_tags(json_t *view, const Tags *tags)
{
    json_object_update_new(view, json_pack("{s:o, s:b, s:s?}", "labels",
                                           json_loads(tags->labels, 0, NULL), "pinned",
                                           tags->pinned, "expires_at", tags->expires_at));
}
