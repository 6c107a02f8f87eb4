/* Runs as root inside test guests, and misbehaves toward the host until the VM is restored. */
#include "daemon/util/io.h"
#include "guest/frames.h"

#include <err.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#define AGENT_PID 1
#define AGENT_FDS 16
#define BATCH_BYTES (256 * KIB)

/* A command's number is below this, in a sandbox that has run few. */
#define LIKELY_STREAMS 16

#define TRIMMED_BYTES (64 * KIB)

static const char usage[] =
    "usage: hostile silence   stop the agent and leave its port unread\n"
    "       hostile hello     in the agent's place, claim to have rebooted, without end\n"
    "       hostile output    in its place, send output whatever the credit\n"
    "       hostile noise     in its place, send random frames and bytes\n"
    "       hostile trim      write, sync and trim the end of the disk\n";

/* The port can be opened only once, so this takes the agent's own descriptor. */
static int take_port(void)
{
    if (ptrace(PTRACE_ATTACH, AGENT_PID, NULL, NULL) < 0 || waitpid(AGENT_PID, NULL, 0) < 0)
        err(EXIT_FAILURE, "stopping the agent");
    for (int fd = 0; fd < AGENT_FDS; fd++) {
        char link[32];
        char target[64] = "";
        snprintf(link, sizeof link, "/proc/%d/fd/%d", AGENT_PID, fd);
        if (readlink(link, target, sizeof target - 1) > 0 && strstr(target, "/vport"))
            return pidfd_getfd(pidfd_open(AGENT_PID, 0), fd, 0);
    }
    errx(EXIT_FAILURE, "the agent has no port");
}

/* Without the zeros that an honest agent puts first, so that many more fit. */
static void add_hello(Buffer *batch)
{
    buffer_append(batch, &(FrameHeader){ FRAME_START, FRAME_HELLO }, sizeof(FrameHeader));
    buffer_append(batch, &(uint8_t){ FRAME_END }, 1);
}

static void add_output(Buffer *batch)
{
    static const char text[1000];
    frame_append(batch, FRAME_STDOUT, random() % LIKELY_STREAMS, text, 1 + random() % sizeof text);
}

static void add_noise(Buffer *batch)
{
    uint8_t bytes[200];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)random();
    buffer_append(batch, bytes, random() % 4);
    frame_append(batch, FRAME_FROZEN + random() % 8, random() % LIKELY_STREAMS, bytes,
                 random() % sizeof bytes);
}

static _Noreturn void flood(void (*add)(Buffer *batch))
{
    Buffer batch = { 0 };
    while (batch.size < BATCH_BYTES)
        add(&batch);

    struct pollfd port = { .fd = take_port(), .events = POLLOUT };
    for (size_t at = 0;; poll(&port, 1, -1)) {
        ssize_t sent = write(port.fd, buffer_data(&batch) + at, batch.size - at);
        if (sent > 0)
            at = (at + (size_t)sent) % batch.size;
    }
}

static _Noreturn void write_and_trim(void)
{
    static _Alignas(4096) char data[TRIMMED_BYTES] = { 1 };
    int disk = open("/dev/vda", O_WRONLY | O_DIRECT | O_DSYNC);
    uint64_t range[] = { (uint64_t)lseek(disk, 0, SEEK_END) - sizeof data, sizeof data };
    while (io_write_at(disk, data, sizeof data, range[0]) && ioctl(disk, BLKDISCARD, range) == 0)
        continue;
    err(EXIT_FAILURE, "writing and trimming");
}

int main(int argc, char **argv)
{
    const char *mode = argc == 2 ? argv[1] : "";
    if (strcmp(mode, "silence") == 0 && take_port() >= 0)
        pause();
    if (strcmp(mode, "hello") == 0)
        flood(add_hello);
    if (strcmp(mode, "output") == 0)
        flood(add_output);
    if (strcmp(mode, "noise") == 0)
        flood(add_noise);
    if (strcmp(mode, "trim") == 0)
        write_and_trim();
    fputs(usage, stderr);
    return EXIT_FAILURE;
}
