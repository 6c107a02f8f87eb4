#include "cli/output.h"

#include <errno.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static bool has_transient;

static bool disturbs_layout(gunichar character)
{
    return g_unichar_iscntrl(character) || (character >= 0x2028 && character <= 0x202e) ||
           (character >= 0x2066 && character <= 0x2069);
}

static bool shapes_lines(const char *at, const char *end)
{
    return *at == '\t' || *at == '\n' || (*at == '\r' && at + 1 < end && at[1] == '\n');
}

static char *escape(const char *text, size_t size, bool keeps_lines)
{
    GString *shown = g_string_sized_new(size);
    for (const char *end = text + size; text < end;) {
        if (keeps_lines && shapes_lines(text, end)) {
            g_string_append_c(shown, *text++);
            continue;
        }

        gunichar character = g_utf8_get_char_validated(text, end - text);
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

char *output_printable(const char *text)
{
    return escape(text, strlen(text), false);
}

void output_transient(const char *text)
{
    struct winsize window;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &window) < 0)
        return;

    /* A line that wraps cannot be erased. No character has more columns than bytes. */
    g_autofree char *shown = output_printable(text);
    const char *end;
    g_utf8_validate_len(shown, MIN(strlen(shown), (window.ws_col ? window.ws_col : 80) - 1U), &end);
    fprintf(stderr, ERASE_LINE "%.*s", (int)(end - shown), shown);
    has_transient = true;
}

void output_erase_transient(void)
{
    if (has_transient)
        fputs(ERASE_LINE, stderr);
    has_transient = false;
}

void output_text(const char *text, size_t size)
{
    g_autofree char *shown = escape(text, size, true);
    output_erase_transient();
    fputs(shown, stdout);
}

size_t output_settled_size(const char *text, size_t size)
{
    const char *last = g_utf8_find_prev_char(text, text + size);
    bool is_open = last && (g_utf8_next_char(last) > text + size ||
                            (*last == '\r' && last + 1 == text + size));
    return is_open ? (size_t)(last - text) : size;
}

bool output_flush(GError **error)
{
    if (fflush(stdout) == 0 && !ferror(stdout))
        return true;
    if (errno != EPIPE)
        return fail_errno(error, "cannot write the output");
    g_set_error_literal(error, G_FILE_ERROR, G_FILE_ERROR_PIPE, "the output is not read");
    return false;
}

bool output_exactly(void *unused, const char *data, size_t size, GError **error)
{
    fwrite(data, 1, size, stdout);
    return output_flush(error);
}

G_GNUC_PRINTF(3, 0)
static void print_line(FILE *stream, const char *prefix, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_autofree char *shown = output_printable(text);
    output_erase_transient();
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
