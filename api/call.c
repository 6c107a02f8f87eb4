#include "api/routes.h"
#include "daemon/util/json.h"
#include "daemon/util/random.h"
#include "daemon/util/text.h"

#include <inttypes.h>
#include <limits.h>

#define MAX_TIME_BYTES 64
#define MAX_SCRIPT_BYTES 16384

void call_clear(Call *call)
{
    g_clear_pointer(&call->upload.context, call->upload.free);
    g_clear_pointer(&call->attached, stream_free);
    g_clear_pointer(&call->response, MHD_destroy_response);
    g_clear_pointer(&call->caller, caller_free);
    g_strfreev(call->environment);
    json_decref(call->body);
    json_decref(call->reply);
    g_free(call->id);
}

const char *call_header(const Call *call, const char *name)
{
    return MHD_lookup_connection_value(call->connection, MHD_HEADER_KIND, name);
}

static bool is_among(const char *word, const char *words)
{
    g_auto(GStrv) list = g_strsplit(words, " ", -1);
    return g_strv_contains((const char *const *)list, word);
}

static bool check_fields(json_t *object, const char *owner, const char *known, GError **error)
{
    const char *field;
    json_t *value;
    json_object_foreach (object, field, value)
        if (!is_among(field, known))
            return fail(error, ERROR_BAD_REQUEST, "unknown field '%.64s'; %s takes: %s", field,
                        owner, *known ? known : "none");
    return true;
}

bool body_parse(Call *call, const char *text, size_t size, GError **error)
{
    if (json_count_values(text, size) > JSON_MAX_VALUES)
        return fail(error, ERROR_TOO_LARGE, "the body has over %d values", JSON_MAX_VALUES);

    size_t skipped = (size_t)(text_skip_mark(text, size) - text);
    json_error_t problem = { 0 };
    call->body =
        strspn(text, " \t\r\n") == size
            ? json_object()
            : json_loadb(text + skipped, size - skipped,
                         JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_ANY, &problem);
    if (!call->body)
        return fail(error, ERROR_BAD_REQUEST, "the body is not valid JSON: %s (line %d, column %d)",
                    problem.text, problem.line, problem.column);
    if (!json_is_object(call->body))
        return fail(error, ERROR_BAD_REQUEST, "the body must be a JSON object");

    return check_fields(call->body, "this call", call->route->fields ? call->route->fields : "",
                        error);
}

static json_t *field_value(const Call *call, const char *field)
{
    json_t *value = json_object_get(call->body, field);
    return json_is_null(value) ? NULL : value;
}

bool body_has(const Call *call, const char *field)
{
    return field_value(call, field) != NULL;
}

bool body_sets(const Call *call, const char *field)
{
    return g_str_equal(call->route->method, "PATCH") ? json_object_get(call->body, field) != NULL
                                                     : body_has(call, field);
}

bool body_require(const Call *call, const char *field, GError **error)
{
    return body_has(call, field) || fail(error, ERROR_INVALID_REQUEST, "%s is required", field);
}

static bool wrong_type(GError **error, const char *field, const char *type)
{
    return fail(error, ERROR_BAD_REQUEST, "%s must be %s", field, type);
}

bool body_object(const Call *call, const char *field, const char *fields, Call *inner,
                 GError **error)
{
    *inner = (Call){ .route = call->route, .body = field_value(call, field) };
    if (inner->body && !json_is_object(inner->body))
        return wrong_type(error, field, "an object");
    return !fields || check_fields(inner->body, field, fields, error);
}

static bool check_string(const json_t *string, const char *field, size_t max_bytes, GError **error)
{
    if (!json_is_string(string))
        return wrong_type(error, field, "a string");
    return json_string_length(string) <= max_bytes ||
           fail(error, ERROR_INVALID_REQUEST, "%s is longer than %zu bytes", field, max_bytes);
}

static bool check_no_nul(const char *text, size_t size, const char *field, GError **error)
{
    return strlen(text) == size ||
           fail(error, ERROR_INVALID_REQUEST, "%s must not contain a NUL character", field);
}

static bool read_text(const json_t *string, const char *field, size_t max_bytes, const char **value,
                      GError **error)
{
    if (!check_string(string, field, max_bytes, error))
        return false;
    *value = json_string_value(string);
    return check_no_nul(*value, json_string_length(string), field, error);
}

bool body_text(const Call *call, const char *field, size_t max_bytes, const char **value,
               GError **error)
{
    return !body_has(call, field) ||
           read_text(field_value(call, field), field, max_bytes, value, error);
}

bool body_bytes(const Call *call, const char *field, size_t max_bytes, GBytes **value,
                GError **error)
{
    const json_t *string = field_value(call, field);
    if (string && !check_string(string, field, max_bytes, error))
        return false;
    if (string)
        *value = g_bytes_new_static(json_string_value(string), json_string_length(string));
    return true;
}

bool read_texts(json_t *array, const char *field, GStrv *value, GError **error)
{
    if (!json_is_array(array))
        return wrong_type(error, field, "an array of strings");

    g_autoptr(GStrvBuilder) texts = g_strv_builder_new();
    g_autofree char *label = g_strdup_printf("each item of %s", field);
    size_t total = 0;
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text;
        if (!read_text(json_array_get(array, i), label, MAX_STRING_BYTES, &text, error))
            return false;
        if ((total += strlen(text) + 1) > MAX_LIST_BYTES)
            return fail(error, ERROR_INVALID_REQUEST, "%s is longer than 256 KiB in all", field);
        g_strv_builder_add(texts, text);
    }
    *value = g_strv_builder_end(texts);
    return true;
}

bool body_texts(const Call *call, const char *field, GStrv *value, GError **error)
{
    return !body_has(call, field) || read_texts(field_value(call, field), field, value, error);
}

static bool out_of_range(GError **error, const char *field, int64_t min, int64_t max)
{
    return fail(error, ERROR_INVALID_REQUEST,
                "%s must be a whole number from %" PRId64 " to %" PRId64, field, min, max);
}

bool body_integer(const Call *call, const char *field, int64_t min, int64_t max, int64_t *value,
                  GError **error)
{
    const json_t *number = field_value(call, field);
    if (!number)
        return true;
    if (!json_is_number(number))
        return wrong_type(error, field, "a whole number");

    /* Many languages write 5000.0 for a whole number that was computed. */
    double real = json_number_value(number);
    if (real < (double)min || real > (double)max)
        return out_of_range(error, field, min, max);
    *value = (int64_t)real;
    return (double)*value == real || wrong_type(error, field, "a whole number");
}

bool body_boolean(const Call *call, const char *field, bool *value, GError **error)
{
    const json_t *boolean = field_value(call, field);
    if (boolean)
        *value = json_is_true(boolean);
    return !boolean || json_is_boolean(boolean) || wrong_type(error, field, "true or false");
}

bool body_choice(const Call *call, const char *field, const char *choices, const char **value,
                 GError **error)
{
    return body_text(call, field, SIZE_MAX, value, error) &&
           (!*value || is_among(*value, choices) ||
            fail(error, ERROR_INVALID_REQUEST, "%s must be one of: %s", field, choices));
}

bool body_deadline(const Call *call, const char *field, char **value, GError **error)
{
    const char *text = NULL;
    if (!body_text(call, field, MAX_TIME_BYTES, &text, error))
        return false;
    if (!text)
        return true;

    g_autoptr(GDateTime) local = g_date_time_new_from_iso8601(text, NULL);
    g_autoptr(GDateTime) utc = local ? g_date_time_to_utc(local) : NULL;
    if (!utc)
        return fail(error, ERROR_INVALID_REQUEST,
                    "%s must be a time with its zone, such as 2030-01-31T12:00:00Z", field);
    if (g_date_time_to_unix(utc) <= time(NULL))
        return fail(error, ERROR_INVALID_REQUEST, "%s is in the past", field);
    *value = g_date_time_format(utc, "%Y-%m-%dT%H:%M:%SZ");
    return true;
}

bool check_id(const char *id, const char *field, const char *prefix, GError **error)
{
    return !id || id_is_valid(id, prefix) ||
           fail(error, ERROR_INVALID_REQUEST, "%s must be an id: %s and 16 of a-z and 2-7", field,
                prefix);
}

bool body_id(const Call *call, const char *field, const char *prefix, const char **value,
             GError **error)
{
    return body_text(call, field, SIZE_MAX, value, error) && check_id(*value, field, prefix, error);
}

bool choose_program(const char *script, GStrv *arguments, Program *program, GError **error)
{
    if (!script == !*arguments)
        return fail(error, ERROR_INVALID_REQUEST, "give exactly one of command and argv");
    if (script && strlen(script) > MAX_SCRIPT_BYTES)
        return fail(error, ERROR_INVALID_REQUEST, "command is longer than %d bytes",
                    MAX_SCRIPT_BYTES);

    *program = script ? PROGRAM_SHELL : PROGRAM_ARGV;
    if (script)
        *arguments = g_strdupv((char *[]){ (char *)script, NULL });
    return ((*arguments)[0] && *(*arguments)[0]) ||
           fail(error, ERROR_INVALID_REQUEST,
                script ? "command is empty" : "argv names no program");
}

bool body_session(const Call *call, Session *session, GError **error)
{
    const char *directory = NULL;
    if (!body_text(call, "cwd", PATH_MAX - 1, &directory, error))
        return false;
    if (directory && !g_path_is_absolute(directory))
        return fail(error, ERROR_INVALID_REQUEST, "cwd must be an absolute path");
    session->directory = g_strdup(directory);
    return body_texts(call, "env", &session->environment, error) &&
           environment_check(session->environment, "env", error);
}

bool query_text(const Call *call, const char *name, const char **value, GError **error)
{
    const char *text = NULL;
    size_t size = 0;
    if (MHD_lookup_connection_value_n(call->connection, MHD_GET_ARGUMENT_KIND, name, strlen(name),
                                      &text, &size) == MHD_NO)
        return true;
    *value = text ? text : "";
    return check_no_nul(*value, size, name, error);
}

bool query_integer(const Call *call, const char *name, int64_t min, int64_t max, int64_t *value,
                   GError **error)
{
    const char *text = NULL;
    return query_text(call, name, &text, error) &&
           (!text || g_ascii_string_to_signed(text, 10, min, max, value, NULL) ||
            out_of_range(error, name, min, max));
}

typedef struct {
    const char *name;
    json_t *values;
} Gathering;

static enum MHD_Result gather(void *context, enum MHD_ValueKind kind, const char *name,
                              size_t name_size, const char *value, size_t size)
{
    Gathering *gathering = context;
    if (g_str_equal(name, gathering->name))
        json_array_append_new(gathering->values, json_stringn_nocheck(value ? value : "", size));
    return MHD_YES;
}

bool query_texts(const Call *call, const char *name, GStrv *value, GError **error)
{
    json_auto_t *values = json_array();
    MHD_get_connection_values_n(call->connection, MHD_GET_ARGUMENT_KIND, gather,
                                &(Gathering){ name, values });
    return !json_array_size(values) || read_texts(values, name, value, error);
}

bool query_boolean(const Call *call, const char *name, bool *value, GError **error)
{
    const char *text = NULL;
    if (!query_text(call, name, &text, error))
        return false;
    if (!text)
        return true;

    *value = g_str_equal(text, "1") || g_ascii_strcasecmp(text, "true") == 0;
    return *value || g_str_equal(text, "0") || g_ascii_strcasecmp(text, "false") == 0 ||
           fail(error, ERROR_INVALID_REQUEST, "%s must be true or false", name);
}

bool query_page(const Call *call, Page *page, GError **error)
{
    *page = (Page){ 0, 0 };
    return query_integer(call, "limit", 1, MAX_PAGE, &page->limit, error) &&
           query_integer(call, "cursor", 1, INT64_MAX, &page->cursor, error);
}
