#include "guest/jobs.h"

#include "daemon/util/io.h"
#include "guest/spawn.h"
#include "guest/workload.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Keeps control frames, such as the reply to a freeze, from queueing behind much output. */
#define MAX_BACKLOG (UINT32_C(2) * FRAME_MAX_BYTES)

/* A terminal does not tell how much it holds; it is never more than this. */
#define TERMINAL_HOLDS (128 * KIB)
#define END_OF_FILE_KEY "\004"

typedef struct Job {
    struct Job *next;
    uint32_t stream; /* 0 for an orphan */
    Buffer command;
    Child child;
    bool terminal;
    Program program;
    uint64_t earlier_oom_kills;

    Buffer input;
    bool input_ended;
    size_t credit;

    /* Children of the command may hold its output open for ever, so the stream ends with what
     * had been written when the command itself did. */
    bool exited;
    ExitMessage exit;
    size_t owed[3];
} Job;

static Job *jobs;
static Buffer *to_daemon;

void jobs_init(Buffer *output)
{
    to_daemon = output;
}

static Job *find_job(uint32_t stream)
{
    Job *job = jobs;
    while (job && job->stream != stream)
        job = job->next;
    return job;
}

static Job *add_job(uint32_t stream)
{
    Job *job = malloc(sizeof *job);
    if (job) {
        *job = (Job){ .next = jobs,
                      .stream = stream,
                      .child = { .fds = { -1, -1, -1 }, .failure = -1 },
                      .credit = STREAM_WINDOW };
        jobs = job;
    }
    return job;
}

static void start(Job *job, const RunMessage *run)
{
    job->terminal = run->terminal.rows != 0;
    job->program = run->program;
    job->earlier_oom_kills = workload_oom_kills();
    if (!spawn(run, &job->command, &job->child)) {
        job->exited = true;
        job->exit = (ExitMessage){ .kind = EXIT_NOT_STARTED, .status = errno };
    }
    buffer_clear(&job->command);
}

static void send_signal(const Job *job, int signal)
{
    if (job->program == PROGRAM_IMPORT)
        return;

    /* The child may not have made its process group yet. */
    if (job->child.pid > 0 && kill(-job->child.pid, signal) < 0 && !job->exited)
        kill(job->child.pid, signal);
}

static void orphan(Job *job)
{
    if (job->program >= PROGRAM_READ_FILE && !job->exited)
        send_signal(job, SIGKILL);
    job->stream = 0;
    job->input_ended = true;
    job->exited |= job->child.pid <= 0;
    buffer_clear(&job->command);
}

void jobs_orphan_all(void)
{
    for (Job *job = jobs; job; job = job->next)
        orphan(job);
}

void jobs_receive(const Frame *frame)
{
    Job *job = frame->stream ? find_job(frame->stream) : NULL;
    if (!job && frame->stream && frame->type == FRAME_COMMAND)
        job = add_job(frame->stream);
    if (!job)
        return;

    RunMessage run;
    TerminalSize size;
    uint32_t number;
    if (frame->type == FRAME_COMMAND) {
        buffer_append(&job->command, frame->payload, frame->size);
    } else if (frame->type == FRAME_RUN && frame_unpack(frame, &run, sizeof run)) {
        start(job, &run);
    } else if (frame->type == FRAME_STDIN) {
        buffer_append(&job->input, frame->payload, frame->size);
        job->input_ended |= frame->size == 0;
        if (frame->size == 0 && job->terminal)
            buffer_append(&job->input, END_OF_FILE_KEY, 1);
    } else if (frame->type == FRAME_CREDIT && frame_unpack(frame, &number, sizeof number)) {
        job->credit += number;
    } else if (frame->type == FRAME_SIGNAL && frame_unpack(frame, &number, sizeof number)) {
        send_signal(job, (int)number);
    } else if (frame->type == FRAME_RESIZE && frame_unpack(frame, &size, sizeof size)) {
        ioctl(job->child.fds[STDOUT_FILENO], TIOCSWINSZ,
              &(struct winsize){ .ws_row = size.rows, .ws_col = size.columns });
    } else if (frame->type == FRAME_KILL) {
        send_signal(job, SIGKILL);
        orphan(job);
    }
}

void jobs_note_exit(pid_t pid, int status)
{
    Job *job = jobs;
    while (job && (job->exited || job->child.pid != pid))
        job = job->next;
    if (!job)
        return;

    job->exited = true;
    if (!io_read(job->child.failure, &job->exit, sizeof job->exit)) {
        bool killed = WIFSIGNALED(status) || WEXITSTATUS(status) == 128 + SIGKILL;
        job->exit = (ExitMessage){ EXIT_RAN, status,
                                   killed && workload_oom_kills() > job->earlier_oom_kills };
    }
    for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++) {
        int waiting = 0;
        if (job->child.fds[i] >= 0 && ioctl(job->child.fds[i], FIONREAD, &waiting) == 0)
            job->owed[i] = job->terminal ? TERMINAL_HOLDS : (size_t)waiting;
    }
}

static size_t room_for_output(const Job *job)
{
    if (job->stream && to_daemon->size >= MAX_BACKLOG)
        return 0;
    return job->stream && job->credit < FRAME_MAX_PAYLOAD ? job->credit : FRAME_MAX_PAYLOAD;
}

/* A connection that fails closes its stderr ahead of its stdout. */
static bool has_half_closed(const Job *job)
{
    struct pollfd errors = { .fd = job->child.fds[STDERR_FILENO] };
    return job->program == PROGRAM_CONNECT && job->stream && errors.fd >= 0 &&
           poll(&errors, 1, 0) == 0;
}

static void forward_output(Job *job, int which)
{
    static char data[FRAME_MAX_PAYLOAD];
    size_t room = room_for_output(job);
    if (!room)
        return;

    ssize_t size = read(job->child.fds[which], data, room);
    if (size <= 0) {
        job->owed[which] = 0;
        if (size == 0 || errno != EAGAIN)
            fd_close(&job->child.fds[which]);
        if (size == 0 && which == STDOUT_FILENO && has_half_closed(job))
            frame_append(to_daemon, FRAME_STDOUT, job->stream, NULL, 0);
    } else if (job->stream) {
        frame_append(to_daemon, which == STDOUT_FILENO ? FRAME_STDOUT : FRAME_STDERR, job->stream,
                     data, (size_t)size);
        job->credit -= (size_t)size;
        job->owed[which] -= (size_t)size < job->owed[which] ? (size_t)size : job->owed[which];
    }
}

static void forward_input(Job *job)
{
    /* Input that no one will read is dropped, so that the sender is not left waiting. */
    int *fd = &job->child.fds[STDIN_FILENO];
    ssize_t size = write(*fd, buffer_data(&job->input), job->input.size);
    if (size < 0 && errno == EAGAIN)
        return;
    uint32_t consumed = (uint32_t)(size < 0 ? job->input.size : (size_t)size);
    buffer_consume(&job->input, consumed);
    if (job->stream)
        frame_append(to_daemon, FRAME_CREDIT, job->stream, &consumed, sizeof consumed);
}

size_t jobs_count(void)
{
    size_t count = 0;
    for (const Job *job = jobs; job; job = job->next)
        count++;
    return count;
}

void jobs_prepare_poll(struct pollfd *fds)
{
    for (const Job *job = jobs; job; job = job->next, fds += JOB_POLL_FDS)
        for (int i = 0; i < JOB_POLL_FDS; i++) {
            bool wanted = i == STDIN_FILENO ? job->input.size : room_for_output(job);
            fds[i] = (struct pollfd){ .fd = wanted ? job->child.fds[i] : -1,
                                      .events = i == STDIN_FILENO ? POLLOUT : POLLIN };
        }
}

void jobs_serve(const struct pollfd *fds)
{
    for (Job *job = jobs; job; job = job->next, fds += JOB_POLL_FDS) {
        if (fds[STDIN_FILENO].revents & POLLHUP)
            buffer_clear(&job->input); /* a terminal that no one has open never empties */
        else if (fds[STDIN_FILENO].revents)
            forward_input(job);
        for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++)
            if (fds[i].revents)
                forward_output(job, i);
    }
}

static void report_exit(Job *job)
{
    for (int i = STDOUT_FILENO; i <= STDERR_FILENO; i++) {
        while (job->owed[i] && room_for_output(job))
            forward_output(job, i);
        if (job->owed[i])
            return;
    }
    frame_append(to_daemon, FRAME_EXIT, job->stream, &job->exit, sizeof job->exit);
    orphan(job);
}

void jobs_finish(void)
{
    for (Job **link = &jobs; *link;) {
        Job *job = *link;
        int *fds = job->child.fds;
        if (job->exited && job->stream)
            report_exit(job);
        if (job->input_ended && (!job->input.size || job->exited)) {
            fd_close(&fds[STDIN_FILENO]);
            buffer_clear(&job->input);
        }

        if (job->stream || !job->exited || fds[STDOUT_FILENO] >= 0 || fds[STDERR_FILENO] >= 0) {
            link = &job->next;
            continue;
        }
        *link = job->next;
        fd_close(&job->child.failure);
        free(job);
    }
}
