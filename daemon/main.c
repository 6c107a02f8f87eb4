#include "api/auth.h"
#include "api/server.h"
#include "daemon/util/fault.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#define EXIT_USAGE 2

static GLogWriterOutput write_log(GLogLevelFlags level, const GLogField *fields, gsize count,
                                  gpointer unused)
{
    for (gsize i = 0; i < count && !(level & (G_LOG_LEVEL_DEBUG | G_LOG_LEVEL_INFO)); i++)
        if (g_str_equal(fields[i].key, "MESSAGE"))
            fprintf(stderr, "cairnd: %s%s\n",
                    level & G_LOG_LEVEL_MESSAGE ? "" : "warning: ", (const char *)fields[i].value);
    return G_LOG_WRITER_HANDLED;
}

static void prepare_process(sigset_t *stop_signals)
{
    g_log_set_writer_func(write_log, NULL, NULL);
    umask(022);

    /* Each sandbox takes several descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

    signal(SIGPIPE, SIG_IGN);
    signal(SIGIO, SIG_IGN); /* a file lease was broken */
    sigemptyset(stop_signals);
    sigaddset(stop_signals, SIGINT);
    sigaddset(stop_signals, SIGTERM);
    sigprocmask(SIG_BLOCK, stop_signals, NULL);
}

static void announce(Service *service, const char *url)
{
    Health health = service_health(service);
    if (geteuid() != 0)
        g_message("not running as root: sandboxes share your user id, so this serves one person");
    if (!health.kvm)
        g_message("not using KVM: guests are emulated, and slow");
    if (!health.exact_tracking)
        g_message("page tracking is not exact, so pauses grow with the RAM that a guest has "
                  "written; Linux 6.7 or later avoids that");
    g_message("ready at %s", url);
}

static bool run(const Config *config, const sigset_t *stop_signals, GError **error)
{
    fault_watch(config->fault_file);
    g_autofree char *url = NULL;
    int listener = server_listen(config->listen, &url, error);
    Service *service = listener < 0 ? NULL : service_open(config, error);
    if (!service || !server_start(service, listener, error) ||
        !auth_write_client_file(service, url, error))
        return false;
    announce(service, url);

    sigwait(stop_signals, &(int){ 0 });
    g_message("stopping; running sandboxes go on");
    /* A second signal ends us at once, which is always safe. */
    pthread_sigmask(SIG_UNBLOCK, stop_signals, NULL);
    service_close(service);
    server_drain();
    return true;
}

int main(int argc, char **argv)
{
    sigset_t stop_signals;
    prepare_process(&stop_signals);

    g_autoptr(GError) error = NULL;
    const Config *config = config_load(argv, &error);
    if (config && run(config, &stop_signals, &error))
        return EXIT_SUCCESS;
    fprintf(stderr, "cairnd: %s\n", error->message);
    return config ? EXIT_FAILURE : EXIT_USAGE;
}
