#include "daemon/helpers/net/stack.h"

#include "daemon/helpers/net/firewall.h"
#include "daemon/helpers/net/protocol.h"
#include "daemon/util/io.h"

#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define START_TIMEOUT_S 8

/* Each takes one of the host's ports. */
#define MAX_SOCKETS 2048

/* Room for the buffers of them all. A stack that is made to hoard more ends. */
#define MAX_MEMORY (640 * MIB)

static void switch_user(gpointer data)
{
    uid_t uid = GPOINTER_TO_UINT(data);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ MAX_SOCKETS, MAX_SOCKETS });
    setrlimit(RLIMIT_DATA, &(struct rlimit){ MAX_MEMORY, MAX_MEMORY });
    if (setgroups(0, NULL) < 0 || setgid(uid) < 0 || setuid(uid) < 0 ||
        prctl(PR_SET_PDEATHSIG, SIGKILL) < 0)
        _exit(EXIT_FAILURE);
}

/* That name works though an upgrade has replaced the file, or its directory is closed. */
static bool spawn(Stack *stack, GError **error)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail_errno(error, "cannot make a socket for a guest's stack");
    stack->socket = ends[0];
    auto_fd int theirs = ends[1];

    const char *arguments[] = { "/proc/self/exe", GATEWAY_PROGRAM, STACK_OPTION, NULL };
    return g_spawn_async_with_pipes_and_fds("/", arguments, (const char *[]){ NULL },
                                            G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_FILE_AND_ARGV_ZERO,
                                            switch_user, GUINT_TO_POINTER(stack->uid), theirs, -1,
                                            -1, NULL, NULL, 0, &stack->pid, NULL, NULL, NULL,
                                            error);
}

static bool await_ready(const Stack *stack, GError **error)
{
    struct timeval timeout = { .tv_sec = START_TIMEOUT_S };
    setsockopt(stack->socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    return io_read(stack->socket, &(char){ 0 }, 1) ||
           fail(error, ERROR_NODE, GATEWAY_PROGRAM " cannot run confined under user id %u",
                stack->uid);
}

Stack *stack_start(uid_t uid, GError **error)
{
    if (!firewall_hold(uid, error))
        return NULL;
    g_autoptr(Stack) stack = g_new(Stack, 1);
    *stack = (Stack){ .uid = uid, .socket = -1 };
    return spawn(stack, error) && await_ready(stack, error) ? g_steal_pointer(&stack) : NULL;
}

void stack_stop(Stack *stack)
{
    if (stack->pid) {
        kill(stack->pid, SIGKILL);
        waitpid(stack->pid, NULL, 0);
    }
    fd_close(&stack->socket);
    firewall_release(stack->uid);
    g_free(stack);
}
