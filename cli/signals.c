#include "cli/signals.h"

#include "cli/output.h"

#include <sys/signalfd.h>
#include <unistd.h>

static const int ending[] = { SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, 0 };
static void (*before_ending)(void);

static bool is_ignored(int number)
{
    struct sigaction action;
    return sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN;
}

sigset_t signals_hold(void)
{
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGWINCH);
    for (const int *number = ending; *number; number++)
        if (!is_ignored(*number))
            sigaddset(&held, *number);
    sigprocmask(SIG_BLOCK, &held, NULL);
    return held;
}

int signals_watch(void)
{
    sigset_t held = signals_hold();
    return signalfd(-1, &held, SFD_CLOEXEC | SFD_NONBLOCK);
}

bool signals_are_pending(void)
{
    sigset_t pending;
    sigpending(&pending);
    sigdelset(&pending, SIGWINCH);
    return !sigisemptyset(&pending);
}

void signals_release(void)
{
    sigset_t held = signals_hold();
    output_erase_transient();
    sigprocmask(SIG_UNBLOCK, &held, NULL);
}

int signals_take(int watched)
{
    struct signalfd_siginfo info;
    return read(watched, &info, sizeof info) == sizeof info ? (int)info.ssi_signo : 0;
}

static void end_by(int number)
{
    before_ending();
    raise(number);
}

void signals_before_ending(void (*tidy)(void))
{
    before_ending = tidy;
    struct sigaction once = { .sa_handler = end_by, .sa_flags = SA_RESETHAND };
    for (const int *number = ending; *number; number++)
        if (!is_ignored(*number))
            sigaction(*number, &once, NULL);
}
