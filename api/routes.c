#include "api/routes.h"

#include "api/handlers.h"

#define ANY_PATH "*"
#define SANDBOX "/v1/sandboxes/{id}"
#define FILES SANDBOX "/files"
#define SNAPSHOT "/v1/snapshots/{id}"

#define READ_SANDBOXES (ACCESS_READ_ONLY | ACCESS_SANDBOXES)
#define ATTACH (ACCESS_SANDBOXES | ACCESS_TICKET)
#define COMMAND "command argv cwd env timeout_ms"
#define LABELS "name git_branch pr_number max_cost_micros"

/* clang-format off */
static const Route routes[] = {
    { "OPTIONS", ANY_PATH,           ACCESS_PUBLIC,    204, handle_preflight },
    { "GET",    "/v1/status",        ACCESS_PUBLIC,    200, handle_status },
    { "GET",    "/v1/whoami",        READ_SANDBOXES,   200, handle_whoami },

    { "GET",    "/v1/sandboxes",     READ_SANDBOXES,   200, handle_sandbox_list },
    { "POST",   "/v1/sandboxes",     ACCESS_SANDBOXES, 201, handle_sandbox_create, replay_sandbox,
      LABELS " git_repo region vcpus ram_mb disk_gb image snapshot_id cwd env" },
    { "GET",    SANDBOX,             READ_SANDBOXES,   200, handle_sandbox_get },
    { "PATCH",  SANDBOX,             ACCESS_SANDBOXES, 200, handle_sandbox_patch, replay_sandbox,
      "cwd env" },
    { "DELETE", SANDBOX,             ACCESS_SANDBOXES, 200, handle_sandbox_delete, replay_sandbox },
    { "POST",   SANDBOX "/stop",     ACCESS_SANDBOXES, 200, handle_sandbox_stop, replay_sandbox },
    { "POST",   SANDBOX "/start",    ACCESS_SANDBOXES, 200, handle_sandbox_start, replay_sandbox,
      "cold" },
    { "POST",   SANDBOX "/fork",     ACCESS_SANDBOXES, 201, handle_fork, replay_sandbox,
      LABELS },
    { "POST",   SANDBOX "/forks",    ACCESS_SANDBOXES, 201, handle_forks, replay_forks,
      LABELS " count" },
    { "POST",   SANDBOX "/exec",     ACCESS_SANDBOXES, 200, handle_exec, replay_lost,
      COMMAND " stdin" },
    { "POST",   SANDBOX "/prune",    ACCESS_SANDBOXES, 200, handle_prune, replay_lost,
      COMMAND " directory keep dry_run" },
    { "GET",    SANDBOX "/attach",   ATTACH,           101, handle_attach },
    { "GET",    SANDBOX "/forward",  ATTACH,           101, handle_forward },
    { "POST",   SANDBOX "/tickets",  ACCESS_SANDBOXES, 201, handle_ticket_create, .fields = "env" },

    { "GET",    FILES,               ACCESS_SANDBOXES, 200, handle_file_read },
    { "PUT",    FILES,               ACCESS_SANDBOXES, 200, handle_file_write, handle_file_stat,
      .begin_upload = begin_file_write },
    { "DELETE", FILES,               ACCESS_SANDBOXES, 204, handle_file_remove, replay_nothing },
    { "GET",    FILES "/stat",       ACCESS_SANDBOXES, 200, handle_file_stat },
    { "GET",    FILES "/list",       ACCESS_SANDBOXES, 200, handle_directory_list },
    { "POST",   FILES "/directory",  ACCESS_SANDBOXES, 200, handle_directory_make, handle_file_stat },

    { "GET",    SANDBOX "/archive",  ACCESS_SANDBOXES, 200, handle_sandbox_export },
    { "PUT",    SANDBOX "/archive",  ACCESS_SANDBOXES, 200, handle_import, replay_lost,
      .begin_upload = begin_import },
    { "GET",    SNAPSHOT "/archive", ACCESS_FULL,      200, handle_snapshot_export },

    { "GET",    "/v1/snapshots",     ACCESS_READ_ONLY, 200, handle_snapshot_list },
    { "POST",   "/v1/snapshots",     ACCESS_FULL,      201, handle_snapshot_create, replay_snapshot,
      "sandbox_id name include_ram" },
    { "GET",    SNAPSHOT,            ACCESS_READ_ONLY, 200, handle_snapshot_get },
    { "DELETE", SNAPSHOT,            ACCESS_FULL,      204, handle_snapshot_delete, replay_nothing },
    { "POST",   SNAPSHOT "/restore", ACCESS_FULL,      200, handle_snapshot_restore, replay_snapshot_restore },
};
/* clang-format on */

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
    for (size_t i = 0; i < G_N_ELEMENTS(routes); i++)
        if (g_str_equal(routes[i].method, wanted) &&
            path_matches(routes[i].path, path, &call->id)) {
            call->route = &routes[i];
            return true;
        }
    return fail(error, ERROR_NOT_FOUND, "there is no route %.16s %.128s", method, path);
}
