#include "daemon/helpers/confine.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define ALLOW BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)
#define ANSWER(error) BPF_STMT(BPF_RET, SECCOMP_RET_ERRNO | (error))

/* These skip the next `count` instructions if the comparison fails. */
#define IF_EQUAL(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ, value, 0, count)
#define IF_UNEQUAL(value, count) BPF_JUMP(BPF_JMP | BPF_JEQ, value, count, 0)
#define IF_AT_LEAST(value, count) BPF_JUMP(BPF_JMP | BPF_JGE, value, 0, count)

#define PERMIT(call) IF_EQUAL(SYS_##call, 1), ALLOW

/* Another ABI has other numbers, and io_uring does its work without the calls that we look for. */
/* clang-format off */
#define LOAD_CALL \
    LOAD(arch), IF_UNEQUAL(AUDIT_ARCH_X86_64, 1), ANSWER(ENOSYS), \
    LOAD(nr), IF_AT_LEAST(__X32_SYSCALL_BIT, 1), ANSWER(ENOSYS), \
    IF_EQUAL(SYS_io_uring_setup, 1), ANSWER(ENOSYS)

static struct sock_filter unix_sockets[] = {
    LOAD_CALL,
    IF_EQUAL(SYS_socket, 3),
        LOAD(args[0]), IF_UNEQUAL(AF_UNIX, 1), ANSWER(EAFNOSUPPORT),
    ALLOW,
};

static struct sock_filter ipv4_client[] = {
    LOAD_CALL,
    PERMIT(poll), PERMIT(read), PERMIT(readv), PERMIT(recvfrom),
    PERMIT(recvmsg), PERMIT(write), PERMIT(writev), PERMIT(sendto),
    PERMIT(sendmsg), PERMIT(connect), PERMIT(shutdown), PERMIT(close),
    PERMIT(fcntl), PERMIT(ioctl), PERMIT(getsockopt), PERMIT(setsockopt),
    PERMIT(getsockname), PERMIT(getpeername), PERMIT(brk), PERMIT(mmap),
    PERMIT(mremap), PERMIT(munmap), PERMIT(madvise), PERMIT(futex),
    PERMIT(clock_gettime), PERMIT(restart_syscall), PERMIT(exit_group),
    IF_EQUAL(SYS_socket, 3),
        LOAD(args[0]), IF_EQUAL(AF_INET, 1), ALLOW,
    ANSWER(EPERM),
};
/* clang-format on */

static bool install(struct sock_filter *filter, size_t bytes)
{
    struct sock_fprog program = { (unsigned short)(bytes / sizeof *filter), filter };
    return prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
           prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

bool confine_to_unix_sockets(void)
{
    return install(unix_sockets, sizeof unix_sockets);
}

bool confine_to_ipv4_client(void)
{
    return install(ipv4_client, sizeof ipv4_client);
}
