#include "cli/output.h"
#include "cli/sandboxes.h"
#include "cli/state.h"
#include "daemon/util/files.h"

#include <unistd.h>

static char *make_link(Client *client, const char *named, GError **error)
{
    json_auto_t *sandbox = NULL;
    if (named && !(sandbox = sandbox_get(client, named, error)))
        return NULL;

    Request request = { "POST", "/v1/console/tickets", .is_repeatable = true };
    json_auto_t *ticket = client_send(client, &request, error);
    if (!ticket)
        return NULL;
    return g_strconcat(client_endpoint(client, NULL)->url, record_text(ticket, "path"),
                       sandbox ? "&sandbox=" : "", record_text(sandbox, "id"), NULL);
}

static void outlive_terminal(gpointer unused)
{
    setsid();
}

/* By way of a private page, since other users can read a browser's arguments. */
static bool open_browser(const char *link, GError **error)
{
    g_autofree char *page = g_markup_printf_escaped(
        "<!doctype html><meta http-equiv=\"refresh\" content=\"0; url=%s\">\n", link);
    g_autofree char *path = state_path("console", "sign-in.html", error);
    GSpawnFlags flags =
        G_SPAWN_SEARCH_PATH | G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_STDERR_TO_DEV_NULL;
    return path && file_replace(path, page, strlen(page), 0600, error) &&
           g_spawn_async(NULL, (char *[]){ "xdg-open", path, NULL }, NULL, flags, outlive_terminal,
                         NULL, NULL, error);
}

static bool wants_browser(const Invocation *call)
{
    return !invocation_option(call, OPTION_NO_BROWSER) &&
           (g_getenv("DISPLAY") || g_getenv("WAYLAND_DISPLAY"));
}

bool handle_console(Invocation *call, GError **error)
{
    g_autofree char *link = make_link(call->client, invocation_operand(call, 0), error);
    if (!link)
        return false;

    json_auto_t *result = json_pack("{s:s}", "url", link);
    if (invocation_print_json(call, result))
        return true;

    g_autoptr(GError) failure = NULL;
    if (wants_browser(call) && !open_browser(link, &failure))
        output_notice("cannot open a browser: %s", failure->message);
    output_notice("this link signs you in, once and within two minutes");
    output_line("%s", link);
    return true;
}
