#include "guest/identity.h"

#include "daemon/util/io.h"

#include <fcntl.h>
#include <linux/random.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/time.h>
#include <unistd.h>

#define MICROSECONDS 1000000

/* A host's clock that is this far behind has really been set back. */
#define STEP_BACK_US (MICROSECONDS / 2)

static int random_device = -1;
static int hostname_file = -1;
static int machine_id_file = -1;

static int overlay(const char *path, const char *replacement)
{
    auto_fd int beneath = open(path, O_RDONLY | O_CREAT | O_NONBLOCK, 0644);
    int fd = open(replacement, O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    mount(replacement, path, NULL, MS_BIND, NULL);
    return fd;
}

void identity_prepare(void)
{
    random_device = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    hostname_file = overlay("/etc/hostname", "/run/hostname");
    machine_id_file = overlay("/etc/machine-id", "/run/machine-id");
}

static void write_line(int fd, const char *text)
{
    if (ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0)
        dprintf(fd, "%s\n", text);
}

static void set_clock(int64_t time_us, int64_t tolerated_lead_us)
{
    struct timeval now;
    gettimeofday(&now, NULL);
    int64_t lead = now.tv_sec * MICROSECONDS + now.tv_usec - time_us;
    if (lead < 0 || lead > tolerated_lead_us)
        settimeofday(&(struct timeval){ time_us / MICROSECONDS, time_us % MICROSECONDS }, NULL);
}

void identity_catch_up(int64_t time_us)
{
    set_clock(time_us, INT64_MAX);
}

static void reseed(const SyncMessage *message)
{
    struct {
        int bits;
        int size;
        uint8_t bytes[sizeof message->entropy];
    } seed = { .bits = 8 * sizeof seed.bytes, .size = sizeof seed.bytes };
    memcpy(seed.bytes, message->entropy, sizeof seed.bytes);
    ioctl(random_device, RNDADDENTROPY, &seed);
    ioctl(random_device, RNDRESEEDCRNG);
}

void identity_apply(const SyncMessage *message)
{
    set_clock(message->time_us, STEP_BACK_US);
    reseed(message);

    /* Within one sandbox, a hostname that the user chose stays. */
    static char machine_id[sizeof message->machine_id];
    if (strcmp(machine_id, message->machine_id) == 0)
        return;
    memcpy(machine_id, message->machine_id, sizeof machine_id);
    write_line(machine_id_file, message->machine_id);
    if (sethostname(message->hostname, strlen(message->hostname)) == 0)
        write_line(hostname_file, message->hostname);
}
