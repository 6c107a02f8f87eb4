#include "daemon/net/allowed.h"

#include <arpa/inet.h>
#include <stdint.h>

#define FORM "^([0-9.]+)(?:/([0-9]+))?(?::([0-9]+)(?:-([0-9]+))?)?$"

/* Leaves `*number` as it is if the group is absent. */
static bool read_number(const GMatchInfo *match, int group, unsigned min, unsigned max,
                        unsigned *number)
{
    guint64 value = *number;
    g_autofree char *text = g_match_info_fetch(match, group);
    bool valid = !text || !*text || g_ascii_string_to_unsigned(text, 10, min, max, &value, NULL);
    *number = (unsigned)value;
    return valid;
}

/* Gives what is wrong with the entry, or NULL. */
static const char *parse_entry(const char *entry, Allowance *allowance)
{
    g_autoptr(GRegex) form = g_regex_new(FORM, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    g_autofree char *address =
        g_regex_match(form, entry, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
    *allowance = (Allowance){ .bits = 32 };
    if (!address || inet_pton(AF_INET, address, &allowance->address) != 1 ||
        !read_number(match, 2, 0, 32, &allowance->bits))
        return "is not an IPv4 address or range, as in 10.1.2.3:5432 or 10.1.0.0/16";
    if (ntohl(allowance->address.s_addr) & (UINT64_C(0xffffffff) >> allowance->bits))
        return "is not the first address of its range";

    bool valid = read_number(match, 3, 1, UINT16_MAX, &allowance->first_port);
    allowance->last_port = allowance->first_port;
    return valid && read_number(match, 4, allowance->first_port, UINT16_MAX, &allowance->last_port)
               ? NULL
               : "must have ports from 1 to 65535, the lower one first";
}

GArray *allowed_parse(const char *list, GError **error)
{
    g_autoptr(GArray) allowed = g_array_new(FALSE, FALSE, sizeof(Allowance));
    g_auto(GStrv) entries = g_strsplit_set(list, ", \t\r\n", -1);
    for (char **entry = entries; *entry; entry++) {
        if (!**entry)
            continue;
        Allowance allowance;
        const char *mistake = parse_entry(*entry, &allowance);
        if (mistake) {
            fail(error, ERROR_INVALID_REQUEST, "network-allow: '%s' %s", *entry, mistake);
            return NULL;
        }
        g_array_append_val(allowed, allowance);
    }
    return g_steal_pointer(&allowed);
}
