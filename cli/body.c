#include "cli/body.h"

#include "cli/times.h"

bool body_set_text(json_t *body, const char *field, const char *text, GError **error)
{
    return !text || json_object_set_new(body, field, json_string(text)) == 0 ||
           fail(error, ERROR_BAD_REQUEST, "%s '%s' is not UTF-8", field, text);
}

bool body_set_words(json_t *body, const char *field, const GPtrArray *words, guint first,
                    GError **error)
{
    json_t *array = json_array();
    json_object_set_new(body, field, array);
    for (guint i = first; i < words->len; i++)
        if (json_array_append_new(array, json_string(words->pdata[i])) < 0)
            return fail(error, ERROR_BAD_REQUEST, "'%s' is not UTF-8", (char *)words->pdata[i]);
    return true;
}

static char *field_of(OptionId option)
{
    return g_strdelimit(g_strdup(options[option].name), "-", '_');
}

bool body_set_option(json_t *body, const Invocation *call, OptionId option, GError **error)
{
    g_autofree char *field = field_of(option);
    return body_set_text(body, field, invocation_option(call, option), error);
}

bool body_set_number(json_t *body, const Invocation *call, OptionId option, GError **error)
{
    gint64 number = 0;
    g_autofree char *field = field_of(option);
    if (!invocation_number(call, option, &number, error))
        return false;
    if (number)
        json_object_set_new(body, field, json_integer(number));
    return true;
}

bool body_set_switch(json_t *body, const char *field, const Invocation *call, OptionId on,
                     OptionId off, GError **error)
{
    if (invocation_option(call, on) || invocation_option(call, off))
        json_object_set_new(body, field, json_boolean(invocation_option(call, on)));
    return invocation_excludes(call, on, off, error);
}

bool body_set_expiry(json_t *body, const Invocation *call, GError **error)
{
    const char *text = invocation_option(call, OPTION_EXPIRES);
    if (!text)
        return true;

    g_autofree char *when = deadline_parse(text);
    json_object_set_new(body, "expires_at", when ? json_string(when) : json_null());
    return when || g_str_equal(text, "never") ||
           option_refuse(OPTION_EXPIRES,
                         "like 2h, 7d, 2030-01-31 or 2030-01-31T12:00:00Z, or never", text, error);
}

bool body_set_session(json_t *body, const Invocation *call, GError **error)
{
    json_t *environment = json_array();
    json_object_set_new(body, "env", environment);
    return body_set_option(body, call, OPTION_CWD, error) &&
           invocation_pairs(call, OPTION_ENV, environment, error);
}

bool body_set_command(json_t *body, const Invocation *call, GError **error)
{
    return body_set_words(body, "argv", call->operands, call->command->program_at, error) &&
           body_set_session(body, call, error);
}
