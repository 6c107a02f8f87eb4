/* Files and directories go by the file routes. Those make no links and set no directory's mode, so
 * that is left to the guest's sh, in batches. */
#include "cli/copy.h"
#include "cli/sandboxes.h"
#include "daemon/util/files.h"

#include <fcntl.h>
#include <sys/stat.h>

#define NEW_DIRECTORY_MODE 0755
#define SCRIPT_BATCH_BYTES (32 * KIB)
#define SCRIPT_TIMEOUT_MS 600000

typedef struct {
    const Guest *guest;
    GString *script;
} Upload;

/* JSON carries only UTF-8, so the shell is told to make any other bytes. */
static void add_word(GString *script, const char *word)
{
    g_autofree char *quoted = g_shell_quote(word);
    const char *rest = quoted;
    g_string_append_c(script, ' ');
    for (const char *bad; !g_utf8_validate(rest, -1, &bad); rest = bad + 1)
        g_string_append_printf(script, "%.*s'\"$(printf '\\%o')\"'", (int)(bad - rest), rest,
                               (guchar)*bad);
    g_string_append(script, rest);
}

static bool run_script(Upload *upload, GError **error)
{
    if (!upload->script->len)
        return true;

    json_auto_t *body = json_pack("{s:[ss], s:s, s:i}", "argv", "/bin/sh", "-e", "stdin",
                                  upload->script->str, "timeout_ms", SCRIPT_TIMEOUT_MS);
    g_string_truncate(upload->script, 0);
    json_auto_t *result = sandbox_send(upload->guest->client, upload->guest->sandbox_id,
                                       (Request){ "POST", "/exec", body, "Linking" }, error);
    if (!result)
        return false;

    g_autofree char *complaint = g_strchomp(g_strdup(record_text(result, "stderr")));
    return record_number(result, "exit_code") == 0 ||
           fail(error, ERROR_INTERNAL, "cannot set links and modes in the sandbox: %s", complaint);
}

static bool add_step(Upload *upload, const char *program, const char *argument, const char *path,
                     GError **error)
{
    g_string_append_printf(upload->script, "%s --", program);
    add_word(upload->script, argument);
    add_word(upload->script, path);
    g_string_append_c(upload->script, '\n');
    return upload->script->len < SCRIPT_BATCH_BYTES || run_script(upload, error);
}

/* `*entry` is NULL if nothing is there. */
static bool look_up(const Guest *guest, const char *path, json_t **entry, GError **error)
{
    g_autoptr(GError) failure = NULL;
    if ((*entry = guest_stat(guest, path, &failure)) || failure->code == ERROR_NOT_FOUND)
        return true;
    g_propagate_error(error, g_steal_pointer(&failure));
    return false;
}

static bool send_file(Upload *upload, const char *source, const char *target, mode_t mode,
                      GError **error)
{
    auto_fd int fd = file_open(source, O_RDONLY, error);
    if (fd < 0)
        return false;

    g_autofree char *query = g_strdup_printf("?mode=%o&", mode);
    json_auto_t *entry =
        guest_send(upload->guest, (Request){ "PUT", query, .file = &fd, .is_repeatable = true },
                   target, error);
    if (!entry)
        g_prefix_error(error, "cannot copy %s: ", source);
    return entry != NULL;
}

/* One that is already there keeps its mode. */
static bool make_directory(Upload *upload, const char *target, mode_t mode, GError **error)
{
    json_auto_t *old = NULL;
    if (mode != NEW_DIRECTORY_MODE && !look_up(upload->guest, target, &old, error))
        return false;

    json_auto_t *made = guest_send(
        upload->guest, (Request){ "POST", "/directory?", .is_repeatable = true }, target, error);
    g_autofree char *octal = g_strdup_printf("%o", mode);
    return made &&
           (old || mode == NEW_DIRECTORY_MODE || add_step(upload, "chmod", octal, target, error));
}

static bool send_tree(Upload *upload, const char *source, const char *target, int stat_flags,
                      GError **error)
{
    struct stat status;
    if (fstatat(AT_FDCWD, source, &status, stat_flags) < 0)
        return fail_errno(error, "cannot read %s", source);

    mode_t mode = status.st_mode & ALLPERMS;
    if (S_ISREG(status.st_mode))
        return send_file(upload, source, target, mode, error);
    if (S_ISLNK(status.st_mode)) {
        g_autofree char *link = g_file_read_link(source, error);
        return link && add_step(upload, "ln -sfT", link, target, error);
    }
    if (!S_ISDIR(status.st_mode) && !stat_flags)
        return fail(error, ERROR_INVALID_REQUEST, "%s is not a file or a directory", source);
    if (!S_ISDIR(status.st_mode)) {
        copy_note_skipped(source);
        return true;
    }

    g_autoptr(GDir) directory = g_dir_open(source, 0, error);
    if (!directory || !make_directory(upload, target, mode, error))
        return false;
    for (const char *name; (name = g_dir_read_name(directory));) {
        g_autofree char *inner_source = g_build_filename(source, name, NULL);
        g_autofree char *inner_target = g_build_filename(target, name, NULL);
        if (!send_tree(upload, inner_source, inner_target, AT_SYMLINK_NOFOLLOW, error))
            return false;
    }
    return true;
}

bool copy_in(const Guest *guest, char *const *sources, const char *destination, GError **error)
{
    json_auto_t *existing = NULL;
    if (!look_up(guest, destination, &existing, error))
        return false;
    bool goes_inside = entry_is(existing, "directory") || g_str_has_suffix(destination, "/");
    if (sources[1] && !goes_inside)
        return fail(error, ERROR_INVALID_REQUEST, "%s is not a directory", destination);

    g_autoptr(GString) script = g_string_new(NULL);
    Upload upload = { guest, script };
    for (; *sources; sources++) {
        g_autofree char *name = goes_inside ? copy_name(*sources) : NULL;
        g_autofree char *target = g_build_filename(destination, name, NULL);
        if (!send_tree(&upload, *sources, target, 0, error))
            return false;
    }
    return run_script(&upload, error);
}
