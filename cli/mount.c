/* A second `cairn exec` joins sshfs in the guest to the confined server here. Each connection has a
 * server of its own, so what a snapshot's sshfs had in flight never reaches the host's files. */
#include "cli/mount.h"

#include "cli/child.h"
#include "cli/output.h"
#include "cli/sftp.h"
#include "cli/state.h"
#include "daemon/util/io.h"

#include <stdlib.h>

#define MOUNTED "sshfs is ready"
#define MOUNT_PATIENCE_S 60
#define UNMOUNT_PATIENCE_S 5
#define MAX_COMPLAINT_BYTES (4 * KIB)
#define STATUS_INTERVAL (50 * G_TIME_SPAN_MILLISECOND)

/* It runs in a session of its own, to outlive the kill that follows a hang-up. After that, a
 * restore or a fork, its input ends and it tidies up; the lock makes the next mount wait for it. */
static const char guest_script[] =
    "point=" MOUNT_POINT " fuse_magic=65735546\n"
    "refuse() { echo \"$1\" >&2; exit 1; }\n"
    "exec 3<&0 4>/run/cairn-mount.lock\n"
    "flock -w 10 4 || refuse 'another client has a directory mounted there'\n"
    "clear_dead() { stat -f $point || umount -l $point; } >/dev/null 2>&1\n"
    "clear_dead; mkdir -p $point || exit\n"
    "sshfs -f -o passive,allow_other,dir_cache=no,attr_timeout=0,entry_timeout=0"
    " :" SFTP_DIRECTORY " $point <&3 &\n"
    "while kill -0 $! 2>/dev/null; do\n"
    "    [ \"$(stat -fc %t $point)\" = $fuse_magic ] && echo " MOUNTED " >&2 && break\n"
    "    sleep 0.02\n"
    "done\n"
    "wait; clear_dead; rmdir $point 2>/dev/null\n";

typedef struct {
    const char *sandbox_id;
    int claim;
    Child server;
    Child relay;
} Mount;

static bool fail_unconfined(GError **error)
{
    g_prefix_error(error, "cannot confine a mount (see 'cairn doctor'): ");
    return false;
}

char *mount_check(const char *given, GError **error)
{
    g_autofree char *directory = realpath(given, NULL);
    bool is_usable = (directory || fail_errno(error, "cannot mount %s", given)) &&
                     (g_file_test(directory, G_FILE_TEST_IS_DIR) ||
                      fail(error, ERROR_INVALID_REQUEST, "%s is not a directory", given)) &&
                     (sftp_probe(directory, error) || fail_unconfined(error));
    return is_usable ? g_steal_pointer(&directory) : NULL;
}

static bool start_relay(Mount *mount, const Endpoint *endpoint, const char *directory,
                        GError **error)
{
    auto_fd int socket = sftp_start(&mount->server, directory, error);
    if (socket < 0)
        return fail_unconfined(error);

    /* clang-format off */
    const char *arguments[] = {
        "/proc/self/exe", "exec", "--cwd=/", "--env=PATH=/usr/local/bin:/run/cairn:/usr/bin:/bin",
        mount->sandbox_id, "setsid", "--wait", "sh", "-c", guest_script, NULL,
    };
    /* clang-format on */
    g_auto(GStrv) environment = endpoint_export(endpoint);
    return child_start(&mount->relay,
                       &(Launch){ arguments, (const char **)environment, socket, socket }, error);
}

static bool mount_open(Mount *mount, Client *client, const char *directory, GError **error)
{
    const Endpoint *endpoint = client_endpoint(client, error);
    if (!endpoint || (mount->claim = state_claim_mount(mount->sandbox_id, directory, error)) < 0 ||
        !start_relay(mount, endpoint, directory, error))
        return false;

    g_autoptr(GString) report =
        child_listen(&mount->relay, MOUNTED "\n", MAX_COMPLAINT_BYTES, MOUNT_PATIENCE_S);
    if (g_str_has_suffix(report->str, MOUNTED "\n"))
        return true;

    const char *why = g_strchomp(report->str);
    why += g_str_has_prefix(why, NOTICE_PREFIX) ? strlen(NOTICE_PREFIX) : 0;
    return fail(error, ERROR_INTERNAL, "cannot mount %s at " MOUNT_POINT ": %s", directory,
                *why ? why : "sshfs did not answer");
}

/* The end of the server is the guest's cue to unmount. */
static void mount_close(Mount *mount)
{
    child_end(&mount->server);
    if (mount->relay.pid)
        g_string_free(child_listen(&mount->relay, NULL, MIB, UNMOUNT_PATIENCE_S), TRUE);
    child_end(&mount->relay);
    if (mount->claim >= 0)
        state_release_mount(mount->sandbox_id, mount->claim);
    mount->claim = -1;
}

static bool attach_once(Client *client, const Attachment *attachment, const char *directory,
                        bool is_optional, int *exit_code, GError **error)
{
    Mount mount = { attachment->sandbox_id, .claim = -1 };
    g_autoptr(GError) failure = NULL;
    bool is_mounted = mount_open(&mount, client, directory, is_optional ? &failure : error);
    if (failure) {
        output_notice("%s; going on without it", failure->message);
        mount_close(&mount);
    }

    bool ended = (is_mounted || is_optional) && attach_run(client, attachment, exit_code, error);
    mount_close(&mount);
    return ended;
}

static bool runs_again(Client *client, const char *sandbox_id)
{
    for (;; g_usleep(STATUS_INTERVAL)) {
        json_auto_t *sandbox =
            client_send_to(client, "sandboxes", sandbox_id, (Request){ .path = "" }, NULL);
        if (!record_is(sandbox, "status", "starting"))
            return record_is(sandbox, "status", "running");
    }
}

bool mount_attach(Client *client, const Attachment *attachment, const char *directory,
                  bool is_optional, int *exit_code, GError **error)
{
    bool is_repeatable = attachment->on_terminal && !attachment->n_arguments;
    while (!attach_once(client, attachment, directory, is_optional, exit_code, error)) {
        if (!is_repeatable || !g_error_matches(*error, CAIRN_ERROR, ERROR_CUT_SHORT) ||
            !runs_again(client, attachment->sandbox_id))
            return false;
        output_notice("%s; here is a new shell, with %s at " MOUNT_POINT, (*error)->message,
                      directory);
        g_clear_error(error);
    }
    return true;
}
