/* The guest may send any request, so the kernel confines the server: bubblewrap gives it an empty
 * read-only root, no network and no capabilities, and a seccomp filter keeps it from making set-ID
 * files. SFTP cannot make devices, and a hard link cannot cross a mount.
 *
 * To start, the server needs its libraries, /dev/null and a passwd file. They hang from a scaffold,
 * a directory of ours that it sees as /etc. Removing a mount point detaches its mounts in every
 * other namespace, so once the server has answered us we remove the scaffold, and they are all gone
 * before the guest's first word. */
#include "cli/sftp.h"

#include "cli/state.h"
#include "daemon/util/files.h"

#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define SERVER "/usr/lib/openssh/sftp-server"
#define PASSWD "root:x:0:0::" SFTP_DIRECTORY ":\n"
#define MAX_GREETING_BYTES (4 * KIB)
#define COMPLAINT_PATIENCE_S 5

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF(test, value, steps) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, 0, steps)
#define ALLOW BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)
#define REFUSE(number) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (number))
#define CHECK_MODE(call, argument) \
    IF(BPF_JEQ, call, 4), LOAD(args[argument]), IF(BPF_JSET, S_ISUID | S_ISGID, 1), REFUSE(EPERM), \
        ALLOW

/* Later calls, such as openat2 and fchmodat2, set modes in other ways. libc does without them. */
#define FIRST_UNKNOWN_CALL SYS_io_uring_setup

static const struct sock_filter no_set_id[] = {
    LOAD(arch),
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, AUDIT_ARCH_X86_64, 1, 0),
    REFUSE(ENOSYS),
    LOAD(nr),
    IF(BPF_JGE, FIRST_UNKNOWN_CALL, 1),
    REFUSE(ENOSYS),
    CHECK_MODE(SYS_chmod, 1),
    CHECK_MODE(SYS_fchmod, 1),
    CHECK_MODE(SYS_fchmodat, 2),
    CHECK_MODE(SYS_creat, 1),
    CHECK_MODE(SYS_open, 2),
    CHECK_MODE(SYS_openat, 3),
    CHECK_MODE(SYS_mknod, 1),
    CHECK_MODE(SYS_mknodat, 2),
    ALLOW,
};

static bool launch(Child *server, const char *directory, const char *scaffold, int socket,
                   GError **error)
{
    auto_fd int filter = memfd_create("filter", MFD_CLOEXEC);
    if (!io_write_at(filter, no_set_id, sizeof no_set_id, 0))
        return fail_errno(error, "cannot write a seccomp filter");

    /* clang-format off */
    const char *arguments[] = {
        "bwrap", "--unshare-all", "--unshare-user", "--uid", "0", "--gid", "0",
        "--cap-drop", "ALL", "--die-with-parent", "--seccomp", G_STRINGIFY(CHILD_EXTRA_FD),
        "--bind", scaffold, "/etc",
        "--dev-bind", "/dev/null", "/etc/null", "--symlink", "etc", "/dev",
        "--ro-bind", "/usr", "/etc/usr", "--symlink", "etc/usr", "/usr",
        "--symlink", "usr/lib", "/lib", "--symlink", "usr/lib64", "/lib64",
        "--bind", directory, SFTP_DIRECTORY, "--chdir", SFTP_DIRECTORY,
        "--remount-ro", "/etc", "--remount-ro", "/",
        SERVER, NULL,
    };
    /* clang-format on */
    g_autofree char *passwd = g_build_filename(scaffold, "passwd", NULL);
    return g_file_set_contents_full(passwd, PASSWD, -1, G_FILE_SET_CONTENTS_NONE, 0600, error) &&
           child_start(server,
                       &(Launch){ arguments, (const char *[]){ NULL }, socket, socket, &filter },
                       error);
}

/* The server does not mind being greeted again by the guest. */
static bool greet(const Child *server, int socket, GError **error)
{
    static const char init[] = { 0, 0, 0, 5, 1, 0, 0, 0, 3 };
    char version[MAX_GREETING_BYTES];
    guint32 size;
    if (io_write(socket, init, sizeof init) && io_read(socket, &size, sizeof size) &&
        g_ntohl(size) <= sizeof version && io_read(socket, version, g_ntohl(size)))
        return true;

    g_autoptr(GString) complaint = child_listen(server, NULL, KIB, COMPLAINT_PATIENCE_S);
    return fail(error, ERROR_INTERNAL, "sftp-server did not start: %s", g_strchomp(complaint->str));
}

int sftp_start(Child *server, const char *directory, GError **error)
{
    g_autofree char *scaffold = state_path("scaffolds", "XXXXXX", error);
    if (!scaffold)
        return -1;
    int ends[2];
    if (!g_mkdtemp(scaffold) || socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0) {
        fail_errno(error, "cannot prepare %s", scaffold);
        return -1;
    }

    bool launched = launch(server, directory, scaffold, ends[1], error);
    close(ends[1]);
    bool answered = launched && greet(server, ends[0], error);
    tree_remove(scaffold);
    if (!answered ||
        (access(scaffold, F_OK) == 0 && !fail(error, ERROR_INTERNAL, "cannot remove %s", scaffold)))
        fd_close(&ends[0]);
    return ends[0];
}

bool sftp_probe(const char *directory, GError **error)
{
    g_auto(Child) server = { 0 };
    auto_fd int socket = sftp_start(&server, directory, error);
    return socket >= 0;
}
