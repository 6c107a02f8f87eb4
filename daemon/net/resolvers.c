#include "daemon/net/resolvers.h"

#include "guest/protocol.h"

#include <arpa/inet.h>
#include <stdbool.h>

G_STATIC_ASSERT(sizeof((Resolvers *)NULL)->for_guests ==
                sizeof((NetworkMessage *)NULL)->resolv_conf);

/* A line that does not fit is left out whole. */
static void add_line(Resolvers *resolvers, const char *text)
{
    g_autofree char *line = g_strconcat(text, "\n", NULL);
    if (strlen(resolvers->for_guests) + strlen(line) < sizeof resolvers->for_guests)
        g_strlcat(resolvers->for_guests, line, sizeof resolvers->for_guests);
}

static void add_server(Resolvers *resolvers, const char *name)
{
    struct in_addr address;
    if (resolvers->count == MAX_RESOLVERS || inet_pton(AF_INET, name, &address) != 1)
        return;
    if (address.s_addr == htonl(INADDR_ANY))
        address.s_addr = htonl(INADDR_LOOPBACK);

    bool is_loopback = address_is_loopback(address);
    for (size_t i = 0; i < resolvers->count; i++)
        if (is_loopback && address_is_loopback(resolvers->addresses[i]))
            return;
    resolvers->addresses[resolvers->count++] = address;
    g_autofree char *line = g_strconcat("nameserver ", is_loopback ? GUEST_GATEWAY : name, NULL);
    add_line(resolvers, line);
}

static GStrv find_all(const char *pattern, const char *text)
{
    g_autoptr(GRegex) form = g_regex_new(pattern, G_REGEX_MULTILINE | G_REGEX_RAW, 0, NULL);
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();
    g_autoptr(GMatchInfo) match = NULL;
    for (g_regex_match(form, text, 0, &match); g_match_info_matches(match);
         g_match_info_next(match, NULL)) {
        g_autofree char *line = g_match_info_fetch(match, 0);
        g_strv_builder_add(found, line);
    }
    return g_strv_builder_end(found);
}

Resolvers resolvers_parse(const char *text)
{
    Resolvers resolvers = { 0 };
    g_auto(GStrv) servers = find_all("^nameserver[ \t]+\\K[^\\s#;]+", text);
    for (char **server = servers; *server; server++)
        add_server(&resolvers, *server);
    if (!*servers)
        add_server(&resolvers, "127.0.0.1"); /* as the host's own resolver would */

    g_auto(GStrv) others = find_all("^(search|domain|options)[ \t][^\r\n]*", text);
    for (char **line = others; *line; line++)
        add_line(&resolvers, *line);
    return resolvers;
}
