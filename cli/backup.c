/* The daemon's tar is unpacked into a directory inside the destination, which may be a mount point,
 * and moved up only once all of it is on disk. A daemon refuses a part of what is moved. */
#include "cli/child.h"
#include "cli/invocation.h"
#include "cli/output.h"
#include "cli/signals.h"
#include "cli/table.h"
#include "daemon/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#define UNFINISHED "unfinished"
#define COMPLAINT_PATIENCE_S 1

typedef struct {
    const char *path;
    char *unfinished;
    Child tar;
    int feed;
    json_int_t bytes;
} Backup;

static bool fail_with_complaint(const Backup *backup, GString *taken, GError **error)
{
    g_autoptr(GString) complaint = taken;
    return fail(error, ERROR_INTERNAL, "cannot write the backup in %s: %.*s", backup->path,
                (int)strcspn(complaint->str, "\n"), complaint->len ? complaint->str : "tar failed");
}

/* After an error tar would go on to the end, so its first word stops the backup. */
static bool feed_tar(void *context, const char *data, size_t size, GError **error)
{
    Backup *backup = context;
    backup->bytes += (json_int_t)size;
    bool has_spoken = poll(&(struct pollfd){ backup->tar.report, POLLIN }, 1, 0) > 0;
    return (!has_spoken && io_write(backup->feed, data, size)) ||
           fail_with_complaint(backup, child_listen(&backup->tar, "\n", KIB, COMPLAINT_PATIENCE_S),
                               error);
}

static bool start_tar(Backup *backup, GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot make a pipe");
    auto_fd int input = ends[0];
    backup->feed = ends[1];

    /* clang-format off */
    const char *arguments[] = {
        "tar", "-xf", "-", "--no-unquote", "-C", backup->unfinished, "--ignore-zeros", "--touch",
        "--no-same-owner", "--no-same-permissions", NULL,
    };
    /* clang-format on */
    return child_start_tar(&backup->tar, arguments, input, STDERR_FILENO, error);
}

static bool unpack(Backup *backup, Client *client, GError **error)
{
    Request request = { .path = "/v1/host/backup",
                        .doing = "Backing up",
                        .yields_to_signals = true,
                        .receive = feed_tar,
                        .context = backup };
    json_auto_t *reply = start_tar(backup, error) ? client_send(client, &request, error) : NULL;
    fd_close(&backup->feed);
    if (!reply) {
        child_end(&backup->tar);
        return false;
    }

    g_autoptr(GString) complaint = child_listen(&backup->tar, NULL, KIB, 0);
    return child_wait(&backup->tar) ||
           fail_with_complaint(backup, g_steal_pointer(&complaint), error);
}

static bool sync_filesystem(int directory, const Backup *backup, GError **error)
{
    return syncfs(directory) == 0 || fail_errno(error, "cannot sync %s", backup->path);
}

static bool publish(const Backup *backup, int directory, GError **error)
{
    g_auto(GStrv) names = directory_list(backup->unfinished, error);
    if (!names || !sync_filesystem(directory, backup, error))
        return false;

    for (char **name = names; *name; name++) {
        g_autofree char *path = g_build_filename(backup->unfinished, *name, NULL);
        if (renameat(AT_FDCWD, path, directory, *name) < 0)
            return fail_errno(error, "cannot move %s", path);
    }
    return (rmdir(backup->unfinished) == 0 ||
            fail_errno(error, "cannot remove %s", backup->unfinished)) &&
           sync_filesystem(directory, backup, error);
}

/* Or as empty as a new filesystem. */
static bool check_empty(const char *path, GError **error)
{
    g_auto(GStrv) names = directory_list(path, error);
    for (char **name = names; names && *name; name++)
        if (!g_str_equal(*name, "lost+found"))
            return fail(error, ERROR_INVALID_STATE, "%s is not empty: it has '%s'", path, *name);
    return names != NULL;
}

/* Making the inner directory also keeps a second backup out. */
static bool fill(Backup *backup, Client *client, GError **error)
{
    auto_fd int directory = file_open(backup->path, O_RDONLY | O_DIRECTORY, error);
    if (directory < 0 || !check_empty(backup->path, error) ||
        !directory_ensure(backup->path, 0700, error))
        return false;
    if (mkdir(backup->unfinished, 0700) < 0)
        return fail_errno(error, "cannot create %s", backup->unfinished);

    bool is_whole = unpack(backup, client, error) && publish(backup, directory, error);
    tree_remove(backup->unfinished);
    return is_whole;
}

bool handle_backup(Invocation *call, GError **error)
{
    const char *path = invocation_operand(call, 0);
    g_autofree char *unfinished = g_build_filename(path, UNFINISHED, NULL);
    Backup backup = { path, unfinished, .feed = -1 };

    umask(S_IRWXG | S_IRWXO);
    signals_hold();
    bool is_new = mkdir(path, 0700) == 0;
    bool is_whole = (is_new || errno == EEXIST || fail_errno(error, "cannot create %s", path)) &&
                    fill(&backup, call->client, error);
    if (is_new && !is_whole)
        rmdir(path);
    if (!is_whole) {
        signals_release();
        return false;
    }

    g_autofree char *shown = g_utf8_make_valid(path, -1);
    g_autofree char *size = table_format_bytes(backup.bytes);
    json_auto_t *result = json_pack("{s:s, s:I}", "path", shown, "size_bytes", backup.bytes);
    if (!invocation_print_json(call, result))
        output_line("%s has a backup of %s", path, size);
    return true;
}
