#include "daemon/util/names.h"

#define MAX_SNAPSHOT_NAME 64
#define MAX_LABELS 32
#define MAX_LABEL_VALUE 256

/* No character decomposes into more. It bounds the work before a name's length is known. */
#define MAX_BYTES_PER_CHARACTER 16

bool text_matches(const char *text, const char *pattern)
{
    return g_regex_match_simple(pattern, text, G_REGEX_DOLLAR_ENDONLY | G_REGEX_RAW, 0);
}

bool short_name_check(const char *name, const char *field, GError **error)
{
    return !name || text_matches(name, "^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$") ||
           fail(error, ERROR_INVALID_REQUEST,
                "%s must be 1 to 63 of a-z, 0-9 and -, with no - at either end", field);
}

/* Not g_unichar_isprint: it takes line separators, and refuses the joiners that emoji need. */
static bool is_printable(gunichar character)
{
    GUnicodeType type = g_unichar_type(character);
    bool overrides_direction = (character >= 0x202a && character <= 0x202e) ||
                               (character >= 0x2066 && character <= 0x2069);
    return type != G_UNICODE_CONTROL && type != G_UNICODE_LINE_SEPARATOR &&
           type != G_UNICODE_PARAGRAPH_SEPARATOR && !overrides_direction;
}

bool label_check(const char *label, const char *field, long max_characters, GError **error)
{
    if (!label)
        return true;
    if (g_utf8_strlen(label, -1) > max_characters)
        return fail(error, ERROR_INVALID_REQUEST, "%s is longer than %ld characters", field,
                    max_characters);
    for (; *label; label = g_utf8_next_char(label))
        if (!is_printable(g_utf8_get_char(label)))
            return fail(error, ERROR_INVALID_REQUEST, "%s contains U+%04X, which is not printable",
                        field, g_utf8_get_char(label));
    return true;
}

static bool check_pair(const char *key, const json_t *value, GError **error)
{
    if (!text_matches(key, "^[A-Za-z0-9][A-Za-z0-9_./-]{0,62}$"))
        return fail(error, ERROR_INVALID_REQUEST,
                    "labels: the key '%.64s' must be 1 to 63 letters, digits and _./-, beginning "
                    "with a letter or a digit",
                    key);

    const char *text = json_string_value(value);
    g_autofree char *field = g_strconcat("labels: ", key, NULL);
    return text && strlen(text) == json_string_length(value)
               ? label_check(text, field, MAX_LABEL_VALUE, error)
               : fail(error, ERROR_INVALID_REQUEST, "%s must be text", field);
}

bool labels_check(json_t *labels, GError **error)
{
    if (!json_is_object(labels) || json_object_size(labels) > MAX_LABELS)
        return fail(error, ERROR_INVALID_REQUEST, "labels must be an object of at most %d entries",
                    MAX_LABELS);

    const char *key;
    json_t *value;
    json_object_foreach (labels, key, value)
        if (!check_pair(key, value, error))
            return false;
    return true;
}

char *snapshot_name_normalize(const char *name, GError **error)
{
    if (!*name) {
        fail(error, ERROR_INVALID_REQUEST, "name is empty; leave it out for a default name");
        return NULL;
    }
    g_autofree char *normal = strlen(name) <= (size_t)MAX_SNAPSHOT_NAME * MAX_BYTES_PER_CHARACTER
                                  ? g_utf8_normalize(name, -1, G_NORMALIZE_NFC)
                                  : g_strdup(name);
    return label_check(normal, "name", MAX_SNAPSHOT_NAME, error) ? g_steal_pointer(&normal) : NULL;
}

bool file_names_check(char *const *names, const char *field, GError **error)
{
    for (; names && *names; names++)
        if (!**names || strchr(*names, '/'))
            return fail(error, ERROR_INVALID_REQUEST,
                        "%s '%.100s' must be one name, such as node_modules, with no slash", field,
                        *names);
    return true;
}

bool path_check(const char *path, GError **error)
{
    return (*path && strlen(path) < PATH_MAX) ||
           fail(error, ERROR_INVALID_REQUEST, "path must be 1 to %d bytes", PATH_MAX - 1);
}
