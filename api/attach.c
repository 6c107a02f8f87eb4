/* The attach call, up to the point where the connection becomes a WebSocket. */
#include "api/handlers.h"
#include "api/origins.h"
#include "api/relay.h"
#include "daemon/util/environment.h"

#define ENVIRONMENT_HEADER "X-Zode-Env"

/* From RFC 6455. */
#define KEY_SUFFIX "258EAFA5-E914-47DA-95CA-C5AB0DC85B11"

static char *answer_handshake(const Call *call, GError **error)
{
    const char *upgrade = call_header(call, MHD_HTTP_HEADER_UPGRADE);
    const char *key = call_header(call, "Sec-WebSocket-Key");
    if (!upgrade || g_ascii_strcasecmp(upgrade, "websocket") != 0 || !key ||
        g_strcmp0(call_header(call, "Sec-WebSocket-Version"), "13") != 0) {
        fail(error, ERROR_BAD_REQUEST, "attach must be opened as a WebSocket, of version 13");
        return NULL;
    }

    guint8 digest[20];
    g_autoptr(GChecksum) sha1 = g_checksum_new(G_CHECKSUM_SHA1);
    g_checksum_update(sha1, (const guchar *)key, -1);
    g_checksum_update(sha1, (const guchar *)KEY_SUFFIX, -1);
    g_checksum_get_digest(sha1, digest, &(gsize){ sizeof digest });
    return g_base64_encode(digest, sizeof digest);
}

static bool read_environment(Call *call, GError **error)
{
    const char *header = call_header(call, ENVIRONMENT_HEADER);
    if (!header)
        return true;

    gsize size;
    g_autofree char *padded = g_strconcat(header, &"==="[3 - (4 - strlen(header) % 4) % 4], NULL);
    g_autofree guchar *text =
        g_base64_decode(g_strdelimit(g_strdelimit(padded, "-", '+'), "_", '/'), &size);
    json_auto_t *array = json_loadb((const char *)text, size, JSON_ALLOW_NUL, NULL);
    if (!array)
        return fail(error, ERROR_BAD_REQUEST,
                    ENVIRONMENT_HEADER " must be base64url of a JSON array of KEY=VALUE");

    g_auto(GStrv) entries = NULL;
    if (!read_texts(array, ENVIRONMENT_HEADER, &entries, error) ||
        !check_environment(entries, ENVIRONMENT_HEADER, error))
        return false;
    call->environment = environment_overlay(call->environment, entries);
    return true;
}

static bool read_program(const Call *call, Program *program, GStrv *arguments, GError **error)
{
    const char *script = NULL;
    if (!query_text(call, "command", &script, error) ||
        !query_texts(call, "argv", arguments, error))
        return false;

    *program = PROGRAM_SHELL;
    return (!script && !*arguments) || choose_program(script, arguments, program, error);
}

static bool read_terminal(const Call *call, TerminalSize *terminal, GError **error)
{
    bool wanted = false;
    int64_t rows = 24;
    int64_t columns = 80;
    if (!query_boolean(call, "tty", &wanted, error) ||
        !query_integer(call, "rows", 1, UINT16_MAX, &rows, error) ||
        !query_integer(call, "cols", 1, UINT16_MAX, &columns, error))
        return false;

    if (wanted)
        *terminal = (TerminalSize){ (uint16_t)rows, (uint16_t)columns };
    return true;
}

static void hand_over(void *context, struct MHD_Connection *connection, void *exchange,
                      const char *received, size_t size, MHD_socket socket,
                      struct MHD_UpgradeResponseHandle *upgrade)
{
    Call *call = context;
    relay_start(g_steal_pointer(&call->attached), socket, received, size, upgrade);
}

bool handle_attach(Call *call, GError **error)
{
    Command command = { 0 };
    g_auto(GStrv) arguments = NULL;
    g_autofree char *answer = origin_check(call, error) ? answer_handshake(call, error) : NULL;
    if (!answer || !read_program(call, &command.program, &arguments, error) ||
        !read_terminal(call, &command.terminal, error) || !read_environment(call, error) ||
        !query_text(call, "cwd", &command.directory, error))
        return false;

    command.arguments = arguments;
    command.environment = call->environment;
    if (!(call->attached = sandbox_run(call->service, call->caller, call->id, &command, error)))
        return false;

    call->response = MHD_create_response_for_upgrade(hand_over, call);
    MHD_add_response_header(call->response, MHD_HTTP_HEADER_UPGRADE, "websocket");
    MHD_add_response_header(call->response, "Sec-WebSocket-Accept", answer);
    return true;
}
