#include "api/upgrade.h"

#include "api/origins.h"
#include "api/relay.h"

/* From RFC 6455. */
#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

char *upgrade_prepare(const Call *call, GError **error)
{
    if (!origin_check(call, error))
        return NULL;

    const char *upgrade = call_header(call, MHD_HTTP_HEADER_UPGRADE);
    const char *key = call_header(call, "Sec-WebSocket-Key");
    if (!upgrade || g_ascii_strcasecmp(upgrade, "websocket") != 0 || !key ||
        g_strcmp0(call_header(call, "Sec-WebSocket-Version"), "13") != 0) {
        fail(error, ERROR_BAD_REQUEST, "this route must be opened as a WebSocket, of version 13");
        return NULL;
    }

    guint8 digest[20];
    g_autoptr(GChecksum) sha1 = g_checksum_new(G_CHECKSUM_SHA1);
    g_checksum_update(sha1, (const guchar *)key, -1);
    g_checksum_update(sha1, (const guchar *)KEY_SUFFIX, -1);
    g_checksum_get_digest(sha1, digest, &(gsize){ sizeof digest });
    return g_base64_encode(digest, sizeof digest);
}

static void hand_over(void *context, struct MHD_Connection *connection, void *exchange,
                      const char *received, size_t size, MHD_socket socket,
                      struct MHD_UpgradeResponseHandle *upgrade)
{
    Call *call = context;
    relay_start(g_steal_pointer(&call->attached), socket, received, size, upgrade);
}

bool upgrade_accept(Call *call, const char *answer, Stream *stream)
{
    if (!(call->attached = stream))
        return false;

    call->response = MHD_create_response_for_upgrade(hand_over, call);
    MHD_add_response_header(call->response, MHD_HTTP_HEADER_UPGRADE, "websocket");
    MHD_add_response_header(call->response, "Sec-WebSocket-Accept", answer);
    return true;
}
