/* Usage: cairn-net SOCKET TABLE-PREFIX
 *
 * Started by the daemon, and goes into the background. See protocol.h. */
#include "daemon/helpers/net/firewall.h"
#include "daemon/helpers/net/protocol.h"
#include "daemon/helpers/net/slirp.h"
#include "daemon/helpers/net/stack.h"
#include "daemon/helpers/net/wire.h"
#include "daemon/helpers/serve.h"

#include <poll.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/syscall.h>
#include <unistd.h>

#define CHECK_INTERVAL (250 * G_TIME_SPAN_MILLISECOND)

static int daemon_pidfd = -1;
G_LOCK_DEFINE_STATIC(daemon_pidfd);

static bool configure(Request *request, GError **error)
{
    fd_close(&daemon_pidfd);
    daemon_pidfd = g_steal_fd(&request->fds[0]);
    g_autofree char *commands = g_strndup(request->body, request->call.size);
    return firewall_configure(commands, error);
}

static bool probe(uid_t uid, GError **error)
{
    g_autoptr(Stack) stack = stack_start(uid, error);
    return stack != NULL;
}

static bool obey(Request *request, GError **error)
{
    uid_t uid = (uid_t)request->call.argument;
    if (request->call.operation == GATEWAY_CONFIGURE && request->n_fds == 1)
        return configure(request, error);
    if (request->call.operation == GATEWAY_PROBE)
        return probe(uid, error);
    if (request->call.operation == GATEWAY_PLUG && request->n_fds == 2)
        return wire_plug(uid, g_steal_fd(&request->fds[0]), g_steal_fd(&request->fds[1]), error);
    return fail(error, ERROR_INTERNAL, "the gateway does not know this call");
}

static bool handle(Request *request)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&G_LOCK_NAME(daemon_pidfd));
    g_autoptr(GError) error = NULL;
    GatewayReply reply = { "" };
    if (!obey(request, &error))
        g_strlcpy(reply.failure, error->message, sizeof reply.failure);
    return serve_reply(request, true, &reply, sizeof reply);
}

static bool is_needed(void)
{
    return poll(&(struct pollfd){ daemon_pidfd, POLLIN }, 1, 0) == 0 || wires_exist();
}

/* With none left to inherit, a stack gets none. */
static bool drop_other_capabilities(void)
{
    struct __user_cap_header_struct self = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {
        { .effective = GATEWAY_CAPABILITIES, .permitted = GATEWAY_CAPABILITIES }
    };
    return syscall(SYS_capset, &self, kept) == 0;
}

int main(int argc, char **argv)
{
    if (argc == 2 && g_str_equal(argv[1], STACK_OPTION)) {
        slirp_serve(STDIN_FILENO);
        return EXIT_SUCCESS;
    }
    if (argc != 3) {
        fputs("only cairnd starts this program\n", stderr);
        return EXIT_FAILURE;
    }
    if (!drop_other_capabilities()) {
        fputs("it needs CAP_NET_ADMIN, CAP_SETUID, CAP_SETGID and CAP_KILL\n", stderr);
        return EXIT_FAILURE;
    }

    unlink(argv[1]);
    if ((daemon_pidfd = pidfd_open(getppid(), 0)) < 0 || daemon(false, false) < 0)
        return EXIT_FAILURE;
    firewall_set_name(g_strdup_printf(GATEWAY_TABLE_FORMAT, argv[2], getpid()));
    if (!serve_start(argv[1], GATEWAY_PROTOCOL_VERSION, handle))
        return EXIT_FAILURE;

    /* The lock is kept at the end, so that no call succeeds any more. */
    for (G_LOCK(daemon_pidfd); is_needed(); G_LOCK(daemon_pidfd)) {
        G_UNLOCK(daemon_pidfd);
        g_usleep(CHECK_INTERVAL);
    }
    return EXIT_SUCCESS;
}
