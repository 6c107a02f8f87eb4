#include "tests/fuzz/support/fuzz.h"

#include "daemon/util/io.h"

#include <net/if.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <unistd.h>

int LLVMFuzzerInitialize(int *argc, char ***argv);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static GRand *choices;

/* Stands in for GLib's, which needs a running g_test. */
gint32 g_test_rand_int(void)
{
    return (gint32)g_rand_int(choices);
}

/* Warnings are how the daemon reports what a guest did. A critical one is a fault of its own. */
static GLogWriterOutput log_faults(GLogLevelFlags level, const GLogField *fields, gsize count,
                                   gpointer unused)
{
    if (level & (G_LOG_LEVEL_ERROR | G_LOG_LEVEL_CRITICAL)) {
        g_log_writer_standard_streams(level, fields, count, NULL);
        abort();
    }
    return G_LOG_WRITER_HANDLED;
}

/* An input can name any host, so the only network is a loopback of our own. */
static void leave_the_network(void)
{
    MUST(unshare(CLONE_NEWNET | (geteuid() ? CLONE_NEWUSER : 0)) == 0);
    auto_fd int fd = socket(AF_INET, SOCK_DGRAM, 0);
    MUST(ioctl(fd, SIOCSIFFLAGS, &(struct ifreq){ .ifr_name = "lo", .ifr_flags = IFF_UP }) == 0);
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
    leave_the_network();
    signal(SIGPIPE, SIG_IGN);
    g_log_set_writer_func(log_faults, NULL, NULL);
    choices = g_rand_new_with_seed(0);
    fuzz_set_up();
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_rand_set_seed(choices, 0);
    fuzz_one((Input){ (const char *)data, size });
    return 0;
}

void check_outcome(bool succeeded, GError **error)
{
    g_assert_true(succeeded == !*error);
    g_assert_true(succeeded ||
                  ((*error)->domain == CAIRN_ERROR && (*error)->code != ERROR_INTERNAL));
    g_clear_error(error);
}

static Input take(Input *input, size_t size)
{
    Input taken = { input->data, MIN(size, input->size) };
    *input = (Input){ input->data + taken.size, input->size - taken.size };
    return taken;
}

void input_take(Input *input, void *value, size_t size)
{
    Input taken = take(input, size);
    memcpy(memset(value, 0, size), taken.data, taken.size);
}

uint8_t input_byte(Input *input)
{
    uint8_t byte;
    input_take(input, &byte, 1);
    return byte;
}

Input input_until(Input *input, const char *mark)
{
    const char *end = memmem(input->data, input->size, mark, strlen(mark));
    Input taken = take(input, end ? (size_t)(end - input->data) : input->size);
    take(input, strlen(mark));
    return taken;
}

Input input_section(Input *input)
{
    return input_until(input, "~~~~");
}

GString *input_string(Input input)
{
    return g_string_new_len(input.data, (gssize)input.size);
}
