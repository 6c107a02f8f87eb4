#include "api/routes.h"

#include "api/handlers.h"

#define ANY_PATH "*"
#define SANDBOX "/v1/sandboxes/{id}"
#define FILES SANDBOX "/files"
#define BUCKET "/v1/bucket/snapshots"
#define CONSOLE "/v1/console"
#define SNAPSHOT "/v1/snapshots/{id}"
#define INSIDE SNAPSHOT "/files"
#define IMAGES "/v1/images"

#define READ_SANDBOXES (ACCESS_READ_ONLY | ACCESS_SANDBOXES)
#define READ_HOST (ACCESS_READ_ONLY | ACCESS_OPERATOR)
#define BY_TICKET (ACCESS_SANDBOXES | ACCESS_TICKET)
#define READ_BY_KEY (ACCESS_READ_ONLY | ACCESS_KEY)
#define SIGN_IN (READ_BY_KEY | ACCESS_TICKET)
#define COMMAND "command argv cwd env timeout_ms"
#define POLICY "retention snapshot_every_seconds idle_stop_seconds auto_push"
#define LABELS "name git_branch pr_number max_cost_micros network " POLICY
#define TAGS "labels pinned expires_at"

/* clang-format off */
const Route routes[] = {
    { "preflight",          "OPTIONS", ANY_PATH,           ACCESS_PUBLIC,    204, handle_preflight },
    { "status",             "GET",    "/v1/status",        ACCESS_PUBLIC,    200, handle_status },
    { "whoami",             "GET",    "/v1/whoami",        READ_SANDBOXES,   200, handle_whoami },

    { "sandbox.list",       "GET",    "/v1/sandboxes",     READ_SANDBOXES,   200, handle_sandbox_list },
    { "sandbox.create",     "POST",   "/v1/sandboxes",     ACCESS_SANDBOXES, 201, handle_sandbox_create,
      replay_sandbox, LABELS " git_repo region vcpus ram_mb disk_gb image snapshot_id cwd env" },
    { "sandbox.get",        "GET",    SANDBOX,             READ_SANDBOXES,   200, handle_sandbox_get },
    { "sandbox.update",     "PATCH",  SANDBOX,             ACCESS_SANDBOXES, 200, handle_sandbox_patch,
      replay_sandbox, "cwd env " POLICY },
    { "sandbox.delete",     "DELETE", SANDBOX,             ACCESS_SANDBOXES, 200, handle_sandbox_delete,
      replay_sandbox },
    { "sandbox.stop",       "POST",   SANDBOX "/stop",     ACCESS_SANDBOXES, 200, handle_sandbox_stop,
      replay_sandbox },
    { "sandbox.start",      "POST",   SANDBOX "/start",    ACCESS_SANDBOXES, 200, handle_sandbox_start,
      replay_sandbox, "cold" },
    { "sandbox.fork",       "POST",   SANDBOX "/fork",     ACCESS_SANDBOXES, 201, handle_fork,
      replay_sandbox, LABELS },
    { "sandbox.forks",      "POST",   SANDBOX "/forks",    ACCESS_SANDBOXES, 201, handle_forks,
      replay_forks, LABELS " count" },

    { "sandbox.exec",       "POST",   SANDBOX "/exec",     ACCESS_SANDBOXES, 200, handle_exec,
      replay_lost, COMMAND " stdin" },
    { "sandbox.prune",      "POST",   SANDBOX "/prune",    ACCESS_SANDBOXES, 200, handle_prune,
      replay_lost, COMMAND " directory keep dry_run" },
    { "sandbox.attach",     "GET",    SANDBOX "/attach",   BY_TICKET,        101, handle_attach },
    { "sandbox.forward",    "GET",    SANDBOX "/forward",  BY_TICKET,        101, handle_forward },
    { "sandbox.ticket",     "POST",   SANDBOX "/tickets",  ACCESS_SANDBOXES, 201, handle_ticket_create,
      .fields = "env" },

    { "file.read",          "GET",    FILES,               BY_TICKET,        200, handle_file_read },
    { "file.write",         "PUT",    FILES,               ACCESS_SANDBOXES, 200, handle_file_write,
      handle_file_stat, .begin_upload = begin_file_write },
    { "file.remove",        "DELETE", FILES,               ACCESS_SANDBOXES, 204, handle_file_remove,
      replay_nothing },
    { "file.stat",          "GET",    FILES "/stat",       ACCESS_SANDBOXES, 200, handle_file_stat },
    { "directory.list",     "GET",    FILES "/list",       ACCESS_SANDBOXES, 200, handle_directory_list },
    { "directory.make",     "POST",   FILES "/directory",  ACCESS_SANDBOXES, 200, handle_directory_make,
      handle_file_stat },

    { "sandbox.export",     "GET",    SANDBOX "/archive",  BY_TICKET,        200, handle_sandbox_export },
    { "sandbox.import",     "PUT",    SANDBOX "/archive",  ACCESS_SANDBOXES, 200, handle_import,
      replay_lost, .begin_upload = begin_import },
    { "snapshot.export",    "GET",    SNAPSHOT "/archive", ACCESS_TICKET,    200, handle_snapshot_export },
    { "snapshot.ticket",    "POST",   SNAPSHOT "/tickets", ACCESS_FULL,      201, handle_snapshot_ticket },

    { "snapshot.list",      "GET",    "/v1/snapshots",     ACCESS_READ_ONLY, 200, handle_snapshot_list },
    { "snapshot.create",    "POST",   "/v1/snapshots",     ACCESS_FULL,      201, handle_snapshot_create,
      replay_snapshot, "sandbox_id name include_ram auto_push " TAGS },
    { "snapshot.get",       "GET",    SNAPSHOT,            ACCESS_READ_ONLY, 200, handle_snapshot_get },
    { "snapshot.update",    "PATCH",  SNAPSHOT,            ACCESS_FULL,      200, handle_snapshot_patch,
      replay_snapshot, TAGS },
    { "snapshot.delete",    "DELETE", SNAPSHOT,            ACCESS_FULL,      204, handle_snapshot_delete,
      replay_nothing },
    { "snapshot.restore",   "POST",   SNAPSHOT "/restore", ACCESS_FULL,      200, handle_snapshot_restore,
      replay_snapshot_restore },

    { "snapshot.diff",      "GET",    SNAPSHOT "/diff",    ACCESS_FULL,      200, handle_snapshot_diff },
    { "snapshot.file.read", "GET",    INSIDE,              ACCESS_TICKET,    200, handle_snapshot_file_read },
    { "snapshot.file.stat", "GET",    INSIDE "/stat",      ACCESS_FULL,      200, handle_snapshot_file_stat },
    { "snapshot.file.list", "GET",    INSIDE "/list",      ACCESS_FULL,      200, handle_snapshot_directory_list },
    { "file.restore",       "POST",   INSIDE "/restore",   ACCESS_FULL,      200, handle_snapshot_file_restore,
      replay_lost, "path path_base64" },

    { "image.list",         "GET",    IMAGES,              ACCESS_READ_ONLY, 200, handle_image_list },
    { "image.import",       "PUT",    IMAGES "/archive",   ACCESS_FULL,      201, handle_image_import,
      replay_image, .begin_upload = begin_image_import },
    { "image.pull",         "POST",   IMAGES "/pull",      ACCESS_FULL,      201, handle_image_pull,
      replay_image, "name reference username password" },
    { "image.build",        "POST",   IMAGES "/build",     ACCESS_FULL,      201, handle_image_build,
      replay_image, "name packages" },
    { "image.commit",       "POST",   IMAGES "/commit",    ACCESS_FULL,      201, handle_image_commit,
      replay_image, "name snapshot_id" },
    { "image.get",          "GET",    IMAGES "/{id}",      ACCESS_READ_ONLY, 200, handle_image_get },
    { "image.delete",       "DELETE", IMAGES "/{id}",      ACCESS_FULL,      204, handle_image_delete,
      replay_nothing },

    { "snapshot.save",      "GET",    SNAPSHOT "/full",    ACCESS_FULL,      200, handle_snapshot_save_full },
    { "snapshot.save_disk", "GET",    SNAPSHOT "/disk",    ACCESS_FULL,      200, handle_snapshot_save_disk },
    { "snapshot.load",      "PUT",    "/v1/load",          ACCESS_FLEET,     201, handle_snapshot_load,
      replay_arrival, .begin_upload = begin_snapshot_load },
    { "snapshot.push",      "POST",   SNAPSHOT "/push",    ACCESS_FULL,      200, handle_snapshot_push,
      .fields = "verify" },
    { "bucket.list",        "GET",    BUCKET,              ACCESS_READ_ONLY, 200, handle_bucket_list },
    { "bucket.pull",        "POST",   BUCKET "/{id}/pull", ACCESS_FLEET,     201, handle_bucket_pull,
      replay_arrival, "sandbox_id name start cold" },
    { "bucket.remove",      "DELETE", BUCKET "/{id}",      ACCESS_FULL,      204, handle_bucket_remove,
      replay_nothing },
    { "bucket.recover",     "POST",   "/v1/bucket/recover", ACCESS_FLEET,    200, handle_bucket_recover,
      .fields = "region" },

    { "key.list",           "GET",    "/v1/keys",          ACCESS_READ_ONLY, 200, handle_key_list },
    { "key.create",         "POST",   "/v1/keys",          ACCESS_KEY,       201, handle_key_create,
      replay_lost, "name scope email role workspace operator expires_at" },
    { "key.revoke",         "DELETE", "/v1/keys/{id}",     ACCESS_KEY,       204, handle_key_revoke,
      replay_nothing },
    { "audit",              "GET",    "/v1/audit",         ACCESS_READ_ONLY, 200, handle_audit },
    { "events",             "GET",    "/v1/events",        ACCESS_READ_ONLY, 200, handle_events },
    { "usage",              "GET",    "/v1/usage",         ACCESS_READ_ONLY, 200, handle_usage },

    { "console.root",       "GET",    "/",                 ACCESS_PUBLIC,    302, handle_console_redirect },
    { "console.redirect",   "GET",    "/console",          ACCESS_PUBLIC,    302, handle_console_redirect },
    { "console.page",       "GET",    "/console/",         ACCESS_PUBLIC,    200, handle_console_file },
    { "console.file",       "GET",    "/console/{id}",     ACCESS_PUBLIC,    200, handle_console_file },
    { "console.ticket",     "POST",   CONSOLE "/tickets",  READ_BY_KEY,      201, handle_console_ticket },
    { "console.sign_in",    "POST",   CONSOLE "/session",  SIGN_IN,          201, handle_sign_in },
    { "console.sign_out",   "DELETE", CONSOLE "/session",  ACCESS_READ_ONLY, 204, handle_sign_out },

    { "host.verify",        "POST",   "/v1/host/verify",   ACCESS_OPERATOR,  200, handle_verify },
    { "host.backup",        "GET",    "/v1/host/backup",   ACCESS_OPERATOR,  200, handle_backup },
    { "metrics",            "GET",    "/metrics",          READ_HOST,        200, handle_metrics },
};
/* clang-format on */

const size_t n_routes = G_N_ELEMENTS(routes);

static bool path_matches(const char *pattern, const char *path, char **id)
{
    const char *hole = strstr(pattern, "{id}");
    if (!hole)
        return g_str_equal(pattern, path) || g_str_equal(pattern, ANY_PATH);

    size_t start = (size_t)(hole - pattern);
    if (strncmp(pattern, path, start) != 0)
        return false;
    size_t length = strcspn(path + start, "/");
    if (!length || !g_str_equal(hole + strlen("{id}"), path + start + length))
        return false;
    *id = g_strndup(path + start, length);
    return true;
}

bool route_find(Call *call, const char *method, const char *path, GError **error)
{
    const char *wanted = g_str_equal(method, "HEAD") ? "GET" : method;
    for (size_t i = 0; i < n_routes; i++)
        if (g_str_equal(routes[i].method, wanted) &&
            path_matches(routes[i].path, path, &call->id)) {
            call->route = &routes[i];
            return true;
        }
    return fail(error, ERROR_NOT_FOUND, "there is no route %.16s %.128s", method, path);
}
