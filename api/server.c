#include "api/server.h"

#include "api/connections.h"
#include "api/exchange.h"
#include "api/listener.h"
#include "daemon/util/io.h"

#include <gnutls/x509.h>

#define CONNECTION_MEMORY (256 * KIB)
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static bool read_setting(const char *name, const char *path, char **text, GError **error)
{
    bool read = g_file_get_contents(path, text, NULL, error);
    if (!read)
        g_prefix_error(error, "%s: ", name);
    return read;
}

static gnutls_datum_t datum_of(char *text)
{
    return (gnutls_datum_t){ (unsigned char *)text, (unsigned)strlen(text) };
}

typedef struct {
    unsigned char bytes[32];
    size_t size;
} KeyId;

static bool identify_certified_key(char *pem, KeyId *id, GError **error)
{
    gnutls_x509_crt_t certificate;
    gnutls_datum_t text = datum_of(pem);
    gnutls_x509_crt_init(&certificate);
    bool read = gnutls_x509_crt_import(certificate, &text, GNUTLS_X509_FMT_PEM) == 0 &&
                gnutls_x509_crt_get_key_id(certificate, 0, id->bytes, &id->size) == 0;
    gnutls_x509_crt_deinit(certificate);
    return read || fail(error, ERROR_INVALID_REQUEST, "tls-certificate holds no PEM certificate");
}

static bool identify_key(char *pem, KeyId *id, GError **error)
{
    gnutls_x509_privkey_t key;
    gnutls_datum_t text = datum_of(pem);
    gnutls_x509_privkey_init(&key);
    bool read = gnutls_x509_privkey_import2(key, &text, GNUTLS_X509_FMT_PEM, NULL, 0) == 0 &&
                gnutls_x509_privkey_get_key_id(key, 0, id->bytes, &id->size) == 0;
    gnutls_x509_privkey_deinit(key);
    return read ||
           fail(error, ERROR_INVALID_REQUEST, "tls-key holds no PEM key, or one with a passphrase");
}

/* libmicrohttpd would not say what is wrong, and takes an Ed25519 key for any such certificate. */
static bool check_credentials(const Server *server, GError **error)
{
    KeyId certified = { .size = sizeof certified.bytes };
    KeyId held = certified;
    return identify_certified_key(server->certificate, &certified, error) &&
           identify_key(server->key, &held, error) &&
           (memcmp(&certified, &held, sizeof held) == 0 ||
            fail(error, ERROR_INVALID_REQUEST, "tls-key and the first certificate do not match"));
}

bool server_open(Server *server, const char *address, const char *certificate_path,
                 const char *key_path, GError **error)
{
    if (certificate_path &&
        (!read_setting("tls-certificate", certificate_path, &server->certificate, error) ||
         !read_setting("tls-key", key_path, &server->key, error) ||
         !check_credentials(server, error)))
        return false;
    server->listener = listener_open(address, server->certificate != NULL, &server->url, error);
    return server->listener >= 0;
}

bool server_start(Server *server, Service *service, GError **error)
{
    struct MHD_OptionItem tls[] = {
        { MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate },
        { MHD_OPTION_HTTPS_MEM_KEY, 0, server->key },
        { MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES },
        { MHD_OPTION_END, 0, NULL },
    };
    server->daemon = MHD_start_daemon(
        MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_ALLOW_UPGRADE |
            (server->certificate ? MHD_USE_TLS : 0),
        0, NULL, NULL, exchange_serve, service, MHD_OPTION_LISTEN_SOCKET, server->listener,
        MHD_OPTION_NOTIFY_COMPLETED, exchange_end, NULL, MHD_OPTION_NOTIFY_CONNECTION,
        connections_notify, NULL, MHD_OPTION_CONNECTION_LIMIT, MAX_CONNECTIONS,
        MHD_OPTION_CONNECTION_TIMEOUT, IDLE_TIMEOUT_S, MHD_OPTION_CONNECTION_MEMORY_LIMIT,
        (size_t)CONNECTION_MEMORY, server->certificate ? MHD_OPTION_ARRAY : MHD_OPTION_END, tls,
        MHD_OPTION_END);
    return server->daemon || fail_errno(error, "cannot start the HTTP server");
}
