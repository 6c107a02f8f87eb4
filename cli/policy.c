#include "cli/policy.h"

#include "cli/body.h"
#include "cli/table.h"
#include "cli/times.h"

static const struct {
    const char *field;
    OptionId option;
    bool is_in_rule;
    bool is_duration;
} settings[] = {
    { "keep_last", OPTION_KEEP_LAST, true, false },
    { "max_age_seconds", OPTION_MAX_AGE, true, true },
    { "snapshot_every_seconds", OPTION_SNAPSHOT_EVERY, false, true },
    { "idle_stop_seconds", OPTION_IDLE_STOP, false, true },
};

static bool set_numbers(json_t *body, json_t *rule, const Invocation *call, GError **error)
{
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        gint64 number = 0;
        OptionId option = settings[i].option;
        const char *text = invocation_option(call, option);
        if (!text)
            continue;
        if (!g_str_equal(text, "off") &&
            !(settings[i].is_duration ? invocation_seconds : invocation_number)(call, option,
                                                                                &number, error))
            return false;
        json_object_set_new(settings[i].is_in_rule ? rule : body, settings[i].field,
                            number ? json_integer(number) : json_null());
    }
    return true;
}

static bool set_kinds(json_t *rule, const char *text, GError **error)
{
    g_auto(GStrv) kinds = g_strsplit(text, ",", -1);
    bool named = g_strv_contains((const char **)kinds, "named");
    bool pinned = g_strv_contains((const char **)kinds, "pinned");
    json_object_set_new(rule, "include_named", json_boolean(named));
    json_object_set_new(rule, "include_pinned", json_boolean(pinned));
    return (*text && g_strv_length(kinds) == (guint)named + pinned) || g_str_equal(text, "none") ||
           option_refuse(OPTION_ALSO_DELETE, "named, pinned, named,pinned or none", text, error);
}

bool body_set_policy(json_t *body, const Invocation *call, const json_t *sandbox, GError **error)
{
    json_auto_t *rule = json_object();
    const char *kinds = invocation_option(call, OPTION_ALSO_DELETE);
    if (!set_numbers(body, rule, call, error) || (kinds && !set_kinds(rule, kinds, error)) ||
        !body_set_switch(body, "auto_push", call, OPTION_AUTO_PUSH, OPTION_NO_AUTO_PUSH, error))
        return false;
    if (!json_object_size(rule))
        return true;

    json_object_update_missing(rule, json_object_get(sandbox, "retention"));
    bool has_limit = record_number(rule, "keep_last") || record_number(rule, "max_age_seconds");
    json_object_set(body, "retention", has_limit ? rule : json_null());
    return has_limit || !kinds || g_str_equal(kinds, "none") ||
           fail(error, ERROR_BAD_REQUEST, "--also-delete needs --keep-last or --max-age");
}

char *policy_describe(const json_t *sandbox)
{
    GString *text = g_string_new(NULL);
    const json_t *rule = json_object_get(sandbox, "retention");
    for (size_t i = 0; i < G_N_ELEMENTS(settings); i++) {
        json_int_t number =
            record_number(settings[i].is_in_rule ? rule : sandbox, settings[i].field);
        g_autofree char *value =
            settings[i].is_duration ? duration_format(number) : table_format_count(number);
        if (number)
            g_string_append_printf(table_next_item(text), "%s %s", options[settings[i].option].name,
                                   value);
    }

    bool named = record_flag(rule, "include_named");
    bool pinned = record_flag(rule, "include_pinned");
    if (named || pinned)
        g_string_append_printf(table_next_item(text), "also-delete %s",
                               !pinned ? "named"
                               : named ? "named,pinned"
                                       : "pinned");
    if (record_flag(sandbox, "auto_push"))
        g_string_append(table_next_item(text), options[OPTION_AUTO_PUSH].name);
    return g_string_free(text, FALSE);
}
