#include "daemon/image/reference.h"

#define DEFAULT_REGISTRY "docker.io"
#define COMPONENT "[a-z0-9]++(?:(?:[.]|__?|-++)[a-z0-9]++)*+"

/* As in Docker, the first part is a host only if it could not be part of a path on Docker Hub. */
static const char grammar[] =
    "^(?:docker://)?"
    "(?:(?=localhost/|[^/]*[.:])(?<host>[a-zA-Z0-9][a-zA-Z0-9.-]*+)(?<port>:[1-9][0-9]{0,4})?/)?"
    "(?<path>" COMPONENT "(?:/" COMPONENT ")*+)"
    "(?<tag>:\\w[\\w.-]{0,127})?(?<digest>@sha256:[0-9a-f]{64})?()$";

Reference *reference_parse(const char *text, GError **error)
{
    g_autoptr(GRegex) regex = g_regex_new(grammar, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    if (!g_regex_match(regex, text, 0, &match)) {
        fail(error, ERROR_INVALID_REQUEST,
             "reference must name an image in a registry, such as node:22 or ghcr.io/team/app:1.2");
        return NULL;
    }

    g_autofree char *host = g_match_info_fetch_named(match, "host");
    g_autofree char *path = g_match_info_fetch_named(match, "path");
    g_autofree char *tag = g_match_info_fetch_named(match, "tag");
    g_autofree char *digest = g_match_info_fetch_named(match, "digest");
    Reference reference = { g_ascii_strdown(*host ? host : DEFAULT_REGISTRY, -1),
                            g_match_info_fetch_named(match, "port"),
                            g_strconcat(path, *digest ? digest : tag, NULL) };
    return g_memdup2(&reference, sizeof reference);
}

void reference_free(Reference *reference)
{
    g_free(reference->host);
    g_free(reference->port);
    g_free(reference->image);
    g_free(reference);
}
