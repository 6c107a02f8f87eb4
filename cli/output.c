#include "cli/output.h"

#include "cli/progress.h"

#include <stdbool.h>
#include <stdio.h>

static bool disturbs_layout(gunichar character)
{
    return g_unichar_iscntrl(character) || (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

char *output_printable(const char *text)
{
    GString *shown = g_string_new(NULL);
    while (*text) {
        gunichar character = g_utf8_get_char_validated(text, -1);
        if (!g_unichar_validate(character) || g_ascii_iscntrl(*text)) {
            g_string_append_printf(shown, "\\x%02x", (guchar)*text++);
            continue;
        }
        if (disturbs_layout(character))
            g_string_append_printf(shown, "\\u%04x", character);
        else
            g_string_append_unichar(shown, character);
        text = g_utf8_next_char(text);
    }
    return g_string_free(shown, FALSE);
}

G_GNUC_PRINTF(3, 0)
static void print_line(FILE *stream, const char *prefix, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_autofree char *shown = output_printable(text);
    progress_clear();
    fprintf(stream, "%s%s\n", prefix, shown);
}

void output_line(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stdout, "", format, arguments);
    va_end(arguments);
}

void output_notice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_line(stderr, NOTICE_PREFIX, format, arguments);
    va_end(arguments);
}
