#include "cli/unpack.h"

#include "cli/child.h"
#include "cli/exec.h"
#include "cli/mount.h"
#include "cli/output.h"
#include "cli/sandboxes.h"
#include "cli/signals.h"
#include "cli/state.h"
#include "daemon/archive/manifest.h"
#include "daemon/util/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <termios.h>
#include <unistd.h>

/* Damage is for the daemon to name. */
static bool read_manifest(int archive, json_t **manifest, GError **error)
{
    static const char *const names[] = { MANIFEST_NAME, "./" MANIFEST_NAME };
    for (size_t i = 0; i < G_N_ELEMENTS(names) && !*manifest; i++) {
        const char *arguments[] = { "tar", "-xzOf", "-", "--occurrence", names[i], NULL };
        g_auto(Child) tar = { 0 };

        /* Not `archive` itself, whose offset the gzip of a killed tar could still move. */
        g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", archive);
        auto_fd int input = file_open(path, O_RDONLY, error);
        if (input < 0 || !child_start_tar(&tar, arguments, input, -1, error))
            return false;
        g_autoptr(GString) text = child_listen(&tar, NULL, MANIFEST_MAX_BYTES, 0);
        *manifest = manifest_parse(text->str, text->len);
    }
    return true;
}

/* A signal stops the upload, and ends the program once the sandbox is deleted. */
static bool fill(Client *client, const char *id, int archive, GError **error)
{
    signals_hold();
    Request request = { "PUT",
                        "/archive?apply_deletions=true",
                        .doing = "Importing",
                        .yields_to_signals = true,
                        .file = &archive,
                        .is_repeatable = true };
    json_auto_t *reply = sandbox_send(client, id, request, error);
    if (!reply)
        sandbox_discard(client, id);
    signals_release();
    return reply != NULL;
}

static bool user_agrees(const char *directory)
{
    g_autofree char *shown = output_printable(directory);
    tcflush(STDIN_FILENO, TCIFLUSH); /* what was typed ahead is no answer */
    fprintf(stderr, "The archive asks to read and write %s. Mount it? [y/N] ", shown);
    char answer[256] = "";
    return read(STDIN_FILENO, answer, sizeof answer - 1) > 0 &&
           g_regex_match_simple("^y(es)?$", answer, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* The record is of a real path, so a link that has since been put in its way is not trusted. */
static char *approve(const char *named, int archive, bool may_ask)
{
    g_autofree char *real = g_path_is_absolute(named) ? realpath(named, NULL) : NULL;
    bool is_approved = real && g_file_test(real, G_FILE_TEST_IS_DIR) &&
                       (state_was_saved(archive, real) || (may_ask && user_agrees(real)));
    return is_approved ? g_steal_pointer(&real) : NULL;
}

/* With no shell there is no mount, so then this only says how to get it. */
static bool attach_as_saved(Invocation *call, const char *id, const char *named, int archive,
                            GError **error)
{
    bool attaches = shell_is_wanted(call);
    if (!attaches && !*named)
        return true;

    g_autofree char *approved = approve(named, archive, attaches);
    g_autofree char *temporary = approved ? NULL : g_dir_make_tmp("cairn-XXXXXX", error);
    const char *directory = approved ? approved : temporary;
    if (!directory)
        return false;
    if (temporary && *named)
        output_notice("using a temporary directory in place of the archive's %s", named);
    if (!attaches) {
        g_autofree char *quoted = g_shell_quote(directory);
        output_notice("to attach: cairn shell %s --mount %s", id, quoted);
        return true;
    }

    output_notice("%s is at " MOUNT_POINT, directory);
    bool ended = shell_open(call, id, directory, true, error);
    if (temporary && rmdir(temporary) < 0)
        output_notice("what was put in " MOUNT_POINT " is kept in %s", temporary);
    return ended;
}

bool unpack_archive(Invocation *call, const char *path, const char *directory, GError **error)
{
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR))
        return fail(error, ERROR_INVALID_REQUEST, "%s is not a regular file", path);

    auto_fd int archive = file_open(path, O_RDONLY, error);
    json_auto_t *manifest = NULL;
    if (archive < 0 || !read_manifest(archive, &manifest, error))
        return false;

    json_auto_t *sandbox =
        sandbox_create(call, json_string_value(json_object_get(manifest, "image")), error);
    const char *id = record_text(sandbox, "id");
    if (!sandbox || !fill(call->client, id, archive, error))
        return false;

    /* The import has changed the session. */
    json_auto_t *filled = sandbox_send(call->client, id, (Request){ .path = "" }, NULL);
    invocation_announce(call, filled ? filled : sandbox);
    return directory
               ? shell_open(call, id, directory, false, error)
               : attach_as_saved(call, id, record_text(manifest, "mountPath"), archive, error);
}
