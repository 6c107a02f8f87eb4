#include "guest/identity.h"

#include "daemon/util/io.h"
#include "guest/paths.h"

#include <fcntl.h>
#include <linux/random.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <unistd.h>

#define MICROSECONDS 1000000

/* A host's clock that is this far behind has really been set back. */
#define STEP_BACK_US (MICROSECONDS / 2)

#define HOSTS "/etc/hosts"
#define OWN_ADDRESS "127.0.1.1 "
#define HOSTNAME_WIDTH 63
#define MAX_HOSTS_BYTES MIB

static int random_device = -1;
static int hostname_file = -1;
static int machine_id_file = -1;
static int hosts_file = -1;

/* A link in that place could lead anywhere, or nowhere. */
static int open_plain_file(const char *path)
{
    struct stat status;
    if (lstat(path, &status) == 0 && !S_ISREG(status.st_mode))
        path_remove_tree(path);
    return open(path, O_RDONLY | O_CREAT | O_CLOEXEC, 0644);
}

static int overlay(const char *path, const char *replacement)
{
    auto_fd int beneath = open_plain_file(path);
    int fd = open(replacement, O_RDWR | O_CREAT | O_CLOEXEC, 0644);
    mount(replacement, path, NULL, MS_BIND, NULL);
    return fd;
}

static bool resolves_own_name(void)
{
    char settings[4 * KIB] = "";
    auto_fd int fd = open("/etc/nsswitch.conf", O_RDONLY | O_NONBLOCK);
    return read(fd, settings, sizeof settings - 1) > 0 && strstr(settings, " myhostname");
}

/* The first line has a fixed width, so that renaming a fork leaves the others alone. */
static void overlay_hosts(void)
{
    auto_fd int original = open_plain_file(HOSTS);
    hosts_file = overlay(HOSTS, "/run/hosts");
    dprintf(hosts_file, OWN_ADDRESS "%-*s\n127.0.0.1 localhost\n::1 localhost\n", HOSTNAME_WIDTH,
            "localhost");
    sendfile(hosts_file, original, NULL, MAX_HOSTS_BYTES);
}

static void rename_in_hosts(const char *hostname)
{
    char line[sizeof OWN_ADDRESS + HOSTNAME_WIDTH];
    bool is_still_ours = io_read_at(hosts_file, line, sizeof line, 0) &&
                         memcmp(line, OWN_ADDRESS, strlen(OWN_ADDRESS)) == 0 &&
                         memchr(line, '\n', sizeof line) == &line[sizeof line - 1];
    if (is_still_ours && lseek(hosts_file, 0, SEEK_SET) == 0)
        dprintf(hosts_file, OWN_ADDRESS "%-*s", HOSTNAME_WIDTH, hostname);
}

void identity_prepare(void)
{
    random_device = open("/dev/urandom", O_WRONLY | O_CLOEXEC);
    hostname_file = overlay("/etc/hostname", "/run/hostname");
    machine_id_file = overlay("/etc/machine-id", "/run/machine-id");
    if (!resolves_own_name())
        overlay_hosts();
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
    rename_in_hosts(message->hostname);
}
