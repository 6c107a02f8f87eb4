/* PID 1 of every guest: one thread that serves protocol.h and never waits for the workload. */
#include "guest/boot.h"
#include "guest/identity.h"
#include "guest/jobs.h"
#include "guest/mounts.h"
#include "guest/network.h"
#include "guest/programs.h"
#include "guest/workload.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define OPEN_FILES 65536

enum {
    POLL_PORT,
    POLL_SIGNALS,
    POLL_JOBS
};

static struct {
    int port;
    int port_changes;
    int signals;
    Buffer input;
    Buffer output;
    bool synced;
    bool frozen;
    ReadyMessage ready;
} agent;

static void set_frozen(bool frozen)
{
    if (frozen != agent.frozen)
        workload_freeze(frozen);
    agent.frozen = frozen;
}

/* Gives whether anything went out. */
static bool write_port(void)
{
    size_t before = agent.output.size;
    for (ssize_t size; agent.output.size && (size = write(agent.port, buffer_data(&agent.output),
                                                          agent.output.size)) > 0;)
        buffer_consume(&agent.output, (size_t)size);
    return agent.output.size < before;
}

static void start_conversation(const SyncMessage *sync)
{
    if (sync->inspects) {
        workload_abandon();
        mounts_drop_fuse(); /* their servers are frozen with it */
    }
    identity_apply(sync);
    network_apply(&sync->network);
    jobs_orphan_all();
    agent.synced = true;
    agent.ready.nonce = sync->nonce;
    agent.ready.has_resume_hooks = program_has_resume_hooks();
    buffer_consume(&agent.output, agent.output.size);
    frame_append(&agent.output, FRAME_READY, 0, &agent.ready, sizeof agent.ready);
    write_port();
    set_frozen(false);
}

static void receive(const Frame *frame)
{
    SyncMessage sync;
    NetworkMessage network;
    int64_t time_us;
    if (frame->type == FRAME_SYNC && frame_unpack(frame, &sync, sizeof sync)) {
        start_conversation(&sync);
    } else if (!agent.synced) {
        return;
    } else if (frame->type == FRAME_FREEZE) {
        set_frozen(true);
        frame_append(&agent.output, FRAME_FROZEN, frame->stream, NULL, 0);
    } else if (frame->type == FRAME_THAW && frame_unpack(frame, &time_us, sizeof time_us)) {
        identity_catch_up(time_us);
        set_frozen(false);
    } else if (frame->type == FRAME_NETWORK && frame_unpack(frame, &network, sizeof network)) {
        network_apply(&network);
    } else {
        jobs_receive(frame);
    }
}

static void read_port(void)
{
    epoll_wait(agent.port_changes, &(struct epoll_event){ 0 }, 1, 0);
    for (ssize_t size; (size = read(agent.port, buffer_reserve(&agent.input, FRAME_MAX_BYTES),
                                    FRAME_MAX_BYTES)) > 0;) {
        agent.input.size += (size_t)size;
        for (Frame frame; frame_take(&agent.input, &frame);)
            receive(&frame);
    }
}

static void take_signals(void)
{
    for (struct signalfd_siginfo signal; read(agent.signals, &signal, sizeof signal) > 0;)
        if (signal.ssi_signo == SIGTERM || signal.ssi_signo == SIGUSR2)
            boot_shut_down(signal.ssi_signo == SIGTERM ? RB_AUTOBOOT : RB_POWER_OFF);

    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
        jobs_note_exit(pid, status);
}

static void serve_once(void)
{
    size_t count = POLL_JOBS + jobs_count() * JOB_POLL_FDS;
    struct pollfd fds[count];
    fds[POLL_PORT] = (struct pollfd){ .fd = agent.port_changes, .events = POLLIN };
    fds[POLL_SIGNALS] = (struct pollfd){ .fd = agent.signals, .events = POLLIN };
    jobs_prepare_poll(fds + POLL_JOBS);
    if (poll(fds, agent.frozen ? POLL_PORT + 1 : count, -1) < 0)
        return;

    jobs_serve(fds + POLL_JOBS);
    if (fds[POLL_SIGNALS].revents)
        take_signals();
    if (fds[POLL_PORT].revents)
        read_port();
    do
        if (!agent.frozen)
            jobs_finish();
    while (write_port());
}

static bool watch_events(void)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    agent.signals = signalfd(-1, &all, SFD_NONBLOCK | SFD_CLOEXEC);

    /* Edge-triggered, because the port reports a hang-up for as long as the daemon is away. */
    struct epoll_event changes = { .events = EPOLLIN | EPOLLOUT | EPOLLET };
    agent.port_changes = epoll_create1(EPOLL_CLOEXEC);
    return agent.signals >= 0 &&
           epoll_ctl(agent.port_changes, EPOLL_CTL_ADD, agent.port, &changes) == 0;
}

int main(void)
{
    umask(022);
    agent.port = getpid() == 1 ? boot_open_port() : -1;
    if (agent.port < 0 || !watch_events())
        return EXIT_FAILURE;

    agent.ready.version = AGENT_VERSION;
    const char *failure = boot_enter_root();
    if (failure)
        snprintf(agent.ready.boot_failure, sizeof agent.ready.boot_failure, "%s: %s", failure,
                 strerror(errno));
    identity_prepare();
    network_prepare();

    /* A busy workload must not lengthen a pause. */
    sched_setscheduler(0, SCHED_FIFO | SCHED_RESET_ON_FORK, &(struct sched_param){ 1 });
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){ OPEN_FILES, OPEN_FILES });

    jobs_init(&agent.output);
    frame_append(&agent.output, FRAME_HELLO, 0, NULL, 0);
    for (;;)
        serve_once();
}
