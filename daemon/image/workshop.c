#include "daemon/image/workshop.h"

#include "daemon/util/files.h"
#include "daemon/vm/vm.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MAX_HOURS 1
#define MAX_MEMORY (4 * GIB)
#define NICENESS 10
#define KEPT_OUTPUT_BYTES 2048
#define REFUSAL "\nE: "
#define EXIT_TOO_LARGE 3

/* clang-format off */
static const char *const confinement[] = {
    "bwrap", "--die-with-parent", "--new-session",
    "--unshare-pid", "--unshare-ipc", "--unshare-uts",
    "--ro-bind", "/usr", "/usr", "--symlink", "usr/bin", "/bin", "--symlink", "usr/sbin", "/sbin",
    "--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64",
    "--perms", "755", "--dir", "/etc/ssl", "--ro-bind-try", "/etc/ssl/certs", "/etc/ssl/certs",
    "--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--size", "16777216", "--tmpfs", "/tmp",
    NULL,
};
/* clang-format on */

static const char *const apt_paths[] = { "/etc/alternatives", "/etc/apt",           "/etc/hosts",
                                         "/etc/resolv.conf",  "/var/lib/apt/lists", NULL };
static const char *const apt_variables[] = { "http_proxy", "https_proxy", "no_proxy", NULL };

struct Workshop {
    Hypervisor *hypervisor;
    Permit permit;
    char *path;
    int directory;
    uid_t uid; /* 0 if the daemon is not root, and scripts run under its own id */
};

static char *workshops_path(const Config *config)
{
    return g_build_filename(config->state_dir, "imports", NULL);
}

/* Unlike tree_remove, these cope with any depth, and with directories closed to their owner. */
static void remove_hostile_tree(const char *path)
{
    char *arguments[] = { "sh", "-c", "chmod -Rf u+rwx \"$0\"; rm -rf \"$0\"", (char *)path, NULL };
    g_autoptr(GError) error = NULL;
    if (g_file_test(path, G_FILE_TEST_EXISTS))
        g_spawn_sync(NULL, arguments, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, NULL, NULL, NULL,
                     &error);
    error_log(&error, path);
}

void workshops_clear(const Config *config)
{
    g_autofree char *path = workshops_path(config);
    remove_hostile_tree(path);
}

static bool hand_over(const Workshop *workshop, int fd, GError **error)
{
    return !workshop->uid || fchown(fd, workshop->uid, workshop->uid) == 0 ||
           fail_errno(error, "cannot hand over %s", workshop->path);
}

Workshop *workshop_new(Hypervisor *hypervisor, Permit permit, GError **error)
{
    g_autofree char *parent = workshops_path(hypervisor->config);
    g_autofree char *name = g_uuid_string_random();
    g_autoptr(Workshop) workshop = g_new(Workshop, 1);
    *workshop = (Workshop){ hypervisor, permit, g_build_filename(parent, name, NULL), -1, 0 };

    /* The parent stays closed, since images bring set-ID programs. */
    bool made = directory_ensure(parent, 0700, error) &&
                directory_ensure(workshop->path, 0755, error) &&
                (workshop->directory = file_open(workshop->path, O_RDONLY, error)) >= 0 &&
                (geteuid() != 0 || vm_claim_uid(hypervisor, &workshop->uid, error)) &&
                hand_over(workshop, workshop->directory, error);
    return made ? g_steal_pointer(&workshop) : NULL;
}

void workshop_free(Workshop *workshop)
{
    fd_close(&workshop->directory);
    remove_hostile_tree(workshop->path);
    vm_release_uid(workshop->hypervisor, workshop->uid);
    g_free(workshop->path);
    g_free(workshop);
}

int workshop_directory(const Workshop *workshop)
{
    return workshop->directory;
}

int workshop_create(const Workshop *workshop, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(workshop->path, name, NULL);
    int fd = file_open(path, O_WRONLY | O_CREAT | O_EXCL, error);
    if (fd >= 0 && !hand_over(workshop, fd, error))
        fd_close(&fd);
    return fd;
}

int workshop_open(const Workshop *workshop, const char *name, GError **error)
{
    g_autofree char *path = g_build_filename(workshop->path, name, NULL);
    int fd = file_open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK, error);
    struct stat status;
    if (fd >= 0 && (fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))) {
        fail(error, ERROR_NODE, "%s is not a file", path);
        fd_close(&fd);
    }
    return fd;
}

GBytes *workshop_map(const Workshop *workshop, const char *name, GError **error)
{
    auto_fd int fd = workshop_open(workshop, name, error);
    g_autoptr(GMappedFile) file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, FALSE, error);
    return file ? g_mapped_file_get_bytes(file) : NULL;
}

static GStrv make_command(const Workshop *workshop, const Script *script)
{
    g_autoptr(GStrvBuilder) command = g_strv_builder_new();
    g_strv_builder_addv(command, (const char **)confinement);
    g_strv_builder_add_many(command, "--ro-bind", workshop->hypervisor->config->program_dir,
                            "/cairn", "--bind", workshop->path, "/work", "--chdir", "/work", NULL);
    if (script->uses_apt)
        g_strv_builder_add_many(command, "--perms", "755", "--dir", "/var/lib/apt", NULL);
    else
        g_strv_builder_add(command, "--unshare-net");
    for (const char *const *path = apt_paths; script->uses_apt && *path; path++)
        g_strv_builder_add_many(command, "--ro-bind-try", *path, *path, NULL);

    g_autofree char *id = g_strdup_printf("%u", workshop->uid);
    g_autofree char *program = g_build_filename("/cairn", script->name, NULL);
    if (workshop->uid)
        g_strv_builder_add_many(command, "setpriv", "--reuid", id, "--regid", id, "--clear-groups",
                                "--inh-caps=-all", NULL);
    g_strv_builder_add_many(command, "unshare", "--map-root-user", program, script->argument, NULL);
    return g_strv_builder_end(command);
}

static GStrv make_environment(const Workshop *workshop, const Script *script)
{
    g_autofree char *limit = g_strdup_printf("%d", workshop->hypervisor->config->image_limit_mb);
    GStrv environment = g_strdupv((char *[]){ "PATH=/usr/sbin:/usr/bin", "HOME=/tmp", NULL });
    for (const char *const *name = apt_variables; script->uses_apt && *name; name++)
        if (g_getenv(*name))
            environment = g_environ_setenv(environment, *name, g_getenv(*name), TRUE);
    return g_environ_setenv(environment, "IMAGE_LIMIT_MB", limit, TRUE);
}

static void restrain(gpointer unused)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
    setpriority(PRIO_PROCESS, 0, NICENESS);
    setrlimit(RLIMIT_DATA, &(struct rlimit){ MAX_MEMORY, MAX_MEMORY });
}

/* Reads to the end, which comes when every process of the script has ended. */
static bool follow(Permit permit, int output, GString *tail, GError **error)
{
    gint64 deadline = g_get_monotonic_time() + MAX_HOURS * G_TIME_SPAN_HOUR;
    while (permit_holds(permit, error)) {
        if (g_get_monotonic_time() > deadline)
            return fail(error, ERROR_NODE, "making the image took more than %d h", MAX_HOURS);
        if (poll(&(struct pollfd){ .fd = output, .events = POLLIN }, 1, PERMIT_INTERVAL_MS) <= 0)
            continue;

        char batch[KEPT_OUTPUT_BYTES];
        ssize_t size = read(output, batch, sizeof batch);
        if (size <= 0)
            return true;
        if (g_string_append_len(tail, batch, size)->len > KEPT_OUTPUT_BYTES)
            g_string_erase(tail, 0, (gssize)tail->len - KEPT_OUTPUT_BYTES);
    }
    return false;
}

static bool explain(const Script *script, int status, char *tail, GError **error)
{
    char *refusal = strstr(tail, REFUSAL);
    char *cause = refusal ? refusal + strlen(REFUSAL) : tail;
    if (refusal)
        *strchrnul(cause, '\n') = '\0';

    /* It quotes the input, and is bound for terminals and the log. */
    for (char *character = cause; *character; character++)
        if (!g_ascii_isprint(*character))
            *character = ' ';
    if (!refusal)
        return fail(error, ERROR_NODE, "%s failed: %s", script->name, g_strstrip(cause));
    return fail(error,
                WEXITSTATUS(status) == EXIT_TOO_LARGE ? ERROR_TOO_LARGE : ERROR_INVALID_REQUEST,
                "%s", cause);
}

bool workshop_run(Workshop *workshop, const Script *script, GError **error)
{
    int ends[2];
    auto_fd int input = memfd_create("input", MFD_CLOEXEC);
    if ((script->input && !io_write_at(input, script->input, strlen(script->input), 0)) ||
        pipe2(ends, O_CLOEXEC) < 0)
        return fail_errno(error, "cannot prepare %s", script->name);

    GPid pid;
    auto_fd int output = ends[0];
    g_auto(GStrv) command = make_command(workshop, script);
    g_auto(GStrv) environment = make_environment(workshop, script);
    bool started = g_spawn_async_with_fds("/", command, environment,
                                          G_SPAWN_SEARCH_PATH_FROM_ENVP | G_SPAWN_DO_NOT_REAP_CHILD,
                                          restrain, NULL, &pid, input, ends[1], ends[1], error);
    fd_close(&ends[1]);
    if (!started)
        return false;

    g_autoptr(GString) tail = g_string_new("\n");
    bool ended = follow(workshop->permit, output, tail, error);
    if (!ended) {
        kill(pid, SIGKILL);
        while (read(output, &(char){ 0 }, 1) > 0)
            continue;
    }
    int status = -1;
    waitpid(pid, &status, 0);
    return ended && (status == 0 || explain(script, status, tail->str, error));
}
