#include "cli/times.h"

#define DAY (24 * 60 * 60)
#define MAX_DIGITS 9

static const struct {
    char letter;
    int seconds;
} units[] = { { 'w', 7 * DAY }, { 'd', DAY }, { 'h', 60 * 60 }, { 'm', 60 }, { 's', 1 } };

gint64 duration_parse(const char *text)
{
    gint64 seconds = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++) {
        size_t digits = strspn(text, "0123456789");
        if (digits && digits <= MAX_DIGITS && text[digits] == units[i].letter) {
            seconds += g_ascii_strtoll(text, NULL, 10) * units[i].seconds;
            text += digits + 1;
        }
    }
    return *text ? 0 : seconds;
}

char *duration_format(gint64 seconds)
{
    GString *text = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(units); i++)
        if (units[i].seconds <= MIN(seconds, DAY)) {
            g_string_append_printf(text, "%" G_GINT64_FORMAT "%c", seconds / units[i].seconds,
                                   units[i].letter);
            seconds %= units[i].seconds;
        }
    return g_string_free(text, FALSE);
}

char *deadline_parse(const char *text)
{
    gint64 seconds = duration_parse(text);
    g_autoptr(GTimeZone) zone = g_time_zone_new_local();
    g_autofree char *whole = g_strconcat(text, strchr(text, ':') ? "" : "T00:00:00", NULL);
    g_autoptr(GDateTime) when =
        seconds ? g_date_time_new_from_unix_utc(g_get_real_time() / G_USEC_PER_SEC + 1 + seconds)
                : g_date_time_new_from_iso8601(whole, zone);
    return when ? g_date_time_format_iso8601(when) : NULL;
}
