#include "cli/endpoint.h"

#include <arpa/inet.h>
#include <unistd.h>

#define URL_VARIABLE "CAIRN_API_URL"
#define KEY_VARIABLE "CAIRN_API_KEY"
#define CLIENT_FILE "client.env"

static const char *variable(const char *name)
{
    const char *value = g_getenv(name);
    return value && *value ? value : NULL;
}

const char *endpoint_state_dir(const char *given)
{
    return given ? given : variable("CAIRN_STATE_DIR");
}

/* A user's own daemon comes before the system's. */
static char *choose_file(const char *state_dir)
{
    if (state_dir)
        return g_build_filename(state_dir, CLIENT_FILE, NULL);

    const char *system = "/var/lib/cairn/" CLIENT_FILE;
    g_autofree char *own = g_build_filename(g_get_user_state_dir(), "cairn", CLIENT_FILE, NULL);
    bool uses_system = geteuid() == 0 || (access(own, F_OK) < 0 && access(system, R_OK) == 0);
    return g_strdup(uses_system ? system : own);
}

static char *copy_url(const char *url)
{
    size_t length = strlen(url);
    while (length && url[length - 1] == '/')
        length--;
    return g_strndup(url, length);
}

static bool read_file(Endpoint *endpoint, const char *state_dir, GError **error)
{
    g_autofree char *text = NULL;
    g_autoptr(GError) failure = NULL;
    const char *path = endpoint->key_source = choose_file(state_dir);
    if (!g_file_get_contents(path, &text, NULL, &failure))
        return fail(error, ERROR_INTERNAL,
                    "no daemon found (%s: %s); start cairnd, or set " URL_VARIABLE
                    " and " KEY_VARIABLE,
                    path, failure->code == G_FILE_ERROR_NOENT ? "no such file" : "not readable");

    g_auto(GStrv) lines = g_strsplit_set(text, "\r\n", -1);
    const char *url = g_environ_getenv(lines, URL_VARIABLE);
    endpoint->key = g_strdup(g_environ_getenv(lines, KEY_VARIABLE));
    if (!url || !endpoint->key)
        return fail(error, ERROR_INTERNAL, "%s must set " URL_VARIABLE " and " KEY_VARIABLE, path);
    endpoint->url = copy_url(url);
    return true;
}

static bool choose(Endpoint *endpoint, const char *state_dir, GError **error)
{
    if (state_dir)
        return read_file(endpoint, state_dir, error);

    const char *key = variable(KEY_VARIABLE);
    g_autofree char *url = variable(URL_VARIABLE) ? copy_url(variable(URL_VARIABLE)) : NULL;
    if (url && key) {
        endpoint->url = g_steal_pointer(&url);
    } else if (url) {
        /* A file's key goes only to that file's daemon. */
        return (read_file(endpoint, endpoint_state_dir(NULL), NULL) &&
                g_str_equal(endpoint->url, url)) ||
               fail(error, ERROR_UNAUTHORIZED, URL_VARIABLE " is set, so set " KEY_VARIABLE " too");
    } else if (!read_file(endpoint, endpoint_state_dir(NULL), error)) {
        return false;
    }

    if (key) {
        g_free(endpoint->key);
        g_free(endpoint->key_source);
        endpoint->key = g_strdup(key);
        endpoint->key_source = g_strdup(KEY_VARIABLE);
    }
    return true;
}

static bool is_loopback(const char *host)
{
    struct in_addr v4;
    struct in6_addr v6;
    if (inet_aton(host, &v4))
        return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET || v4.s_addr == INADDR_ANY;
    if (inet_pton(AF_INET6, host, &v6) == 1)
        return IN6_IS_ADDR_LOOPBACK(&v6) ||
               (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET);
    return g_regex_match_simple("(^|\\.)localhost\\.?$", host, G_REGEX_CASELESS, 0);
}

static bool split_url(Endpoint *endpoint, GError **error)
{
    g_autoptr(GUri) uri = g_uri_parse(endpoint->url, G_URI_FLAGS_ENCODED, NULL);
    if (!uri ||
        !g_strv_contains((const char *[]){ "http", "https", NULL }, g_uri_get_scheme(uri)) ||
        !g_uri_get_host(uri) || !*g_uri_get_host(uri) || g_uri_get_userinfo(uri) ||
        strpbrk(endpoint->url, "?# \r\n"))
        return fail(error, ERROR_INTERNAL,
                    URL_VARIABLE " must be like http://127.0.0.1:7420, not '%s'", endpoint->url);

    const char *authority = strstr(endpoint->url, "//") + 2;
    endpoint->authority = g_strndup(authority, strcspn(authority, "/"));
    endpoint->base_path = g_strdup(g_uri_get_path(uri));
    endpoint->is_loopback = is_loopback(g_uri_get_host(uri));
    return true;
}

static bool check_key(const Endpoint *endpoint, GError **error)
{
    for (const char *at = g_strstrip(endpoint->key); *at; at++)
        if (!g_ascii_isgraph(*at))
            return fail(error, ERROR_UNAUTHORIZED,
                        "the API key from %s has a character that no key has",
                        endpoint->key_source);
    return true;
}

Endpoint *endpoint_find(const char *state_dir, GError **error)
{
    g_autoptr(Endpoint) endpoint = g_new0(Endpoint, 1);
    return choose(endpoint, state_dir, error) && split_url(endpoint, error) &&
                   check_key(endpoint, error)
               ? g_steal_pointer(&endpoint)
               : NULL;
}

GStrv endpoint_export(const Endpoint *endpoint)
{
    GStrv environment = g_environ_setenv(g_get_environ(), URL_VARIABLE, endpoint->url, TRUE);
    return g_environ_setenv(environment, KEY_VARIABLE, endpoint->key, TRUE);
}

void endpoint_free(Endpoint *endpoint)
{
    g_free(endpoint->url);
    g_free(endpoint->key);
    g_free(endpoint->key_source);
    g_free(endpoint->authority);
    g_free(endpoint->base_path);
    g_free(endpoint);
}
