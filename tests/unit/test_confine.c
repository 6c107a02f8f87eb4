/* Each filter is tried in a child process. Nothing is sent. */
#include "daemon/helpers/confine.h"
#include "tests/unit/support/harness.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

/* The errno of a system call under a filter, or 0. */
static int outcome(bool (*confine)(void), long call, long first, long second)
{
    pid_t child = fork();
    if (child == 0)
        syscall(SYS_exit_group, !confine() ? -1 : syscall(call, first, second, 0) < 0 ? errno : 0);
    int status;
    g_assert_cmpint(waitpid(child, &status, 0), ==, child);
    g_assert_true(WIFEXITED(status));
    return WEXITSTATUS(status);
}

static void only_unix_sockets_open(void)
{
    bool (*filter)(void) = confine_to_unix_sockets;
    g_assert_cmpint(outcome(filter, SYS_socket, AF_UNIX, SOCK_STREAM), ==, 0);
    g_assert_cmpint(outcome(filter, SYS_open, (long)"/", O_RDONLY), ==, 0);
    g_assert_cmpint(outcome(filter, SYS_socket, AF_INET, SOCK_DGRAM), ==, EAFNOSUPPORT);
    g_assert_cmpint(outcome(filter, SYS_socket, AF_INET6, SOCK_STREAM), ==, EAFNOSUPPORT);
    g_assert_cmpint(outcome(filter, SYS_socket, AF_NETLINK, SOCK_RAW), ==, EAFNOSUPPORT);
    g_assert_cmpint(outcome(filter, SYS_io_uring_setup, 1, 0), ==, ENOSYS);
}

static void only_an_ipv4_client_is_left(void)
{
    bool (*filter)(void) = confine_to_ipv4_client;
    g_assert_cmpint(outcome(filter, SYS_socket, AF_INET, SOCK_STREAM), ==, 0);
    g_assert_cmpint(outcome(filter, SYS_connect, -1, 0), ==, EBADF);
    g_assert_cmpint(outcome(filter, SYS_socket, AF_INET6, SOCK_STREAM), ==, EPERM);
    g_assert_cmpint(outcome(filter, SYS_socket, AF_UNIX, SOCK_STREAM), ==, EPERM);

    static const long others[] = { SYS_bind, SYS_listen, SYS_open, SYS_execve, SYS_prctl };
    for (size_t i = 0; i < G_N_ELEMENTS(others); i++)
        g_assert_cmpint(outcome(filter, others[i], -1, 0), ==, EPERM);
}

RUN_TESTS(TEST(only_unix_sockets_open), TEST(only_an_ipv4_client_is_left))
