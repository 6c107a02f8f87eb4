#include "api/client_file.h"
#include "api/exchange.h"
#include "api/server.h"
#include "daemon/util/fault.h"
#include "daemon/vm/host.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#define EXIT_USAGE 2

static GLogWriterOutput write_log(GLogLevelFlags level, const GLogField *fields, gsize count,
                                  gpointer unused)
{
    for (gsize i = 0; i < count && !(level & (G_LOG_LEVEL_DEBUG | G_LOG_LEVEL_INFO)); i++) {
        if (!g_str_equal(fields[i].key, "MESSAGE"))
            continue;

        /* A guest's or a caller's text must not be able to forge a line. */
        g_autofree char *line = g_strescape(fields[i].value, "\"");
        fprintf(stderr, "cairnd: %s%s\n", level & G_LOG_LEVEL_MESSAGE ? "" : "warning: ", line);
    }
    return G_LOG_WRITER_HANDLED;
}

static void prepare_process(sigset_t *stop_signals)
{
    g_log_set_writer_func(write_log, NULL, NULL);
    umask(022);

    /* Each connection has a thread. By default they wander over 8 heaps for each core, and every
     * heap comes to keep the most that any operation ever needed. */
    mallopt(M_ARENA_MAX, 2);

    /* Each sandbox takes several descriptors. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){ files.rlim_max, files.rlim_max });

    signal(SIGPIPE, SIG_IGN);
    signal(SIGIO, SIG_IGN); /* a file lease was broken */
    sigemptyset(stop_signals);
    sigaddset(stop_signals, SIGINT);
    sigaddset(stop_signals, SIGTERM);
    sigaddset(stop_signals, SIGUSR1);
    sigprocmask(SIG_BLOCK, stop_signals, NULL);
}

static void announce(Service *service, const char *url)
{
    Health health = service_health(service);
    if (!host_isolates(service_config(service)))
        g_message("not running as root: sandboxes share your user id, so this serves one person");
    if (!health.kvm)
        g_message("not using KVM: guests are emulated, and slow");
    if (!health.exact_tracking)
        g_message("page tracking is not exact, so pauses grow with the RAM that a guest has "
                  "written; Linux 6.7 or later avoids that");
    g_message("ready at %s", url);
    sd_notify(false, "READY=1");
}

static bool run(const Config *config, const sigset_t *stop_signals, GError **error)
{
    /* A certificate would not name the address that this host's own clients use. */
    static Server server;
    static Server beside_tls;
    Server *local = config->tls_certificate ? &beside_tls : &server;

    fault_watch(config->fault_file);
    if (!server_open(&server, config->listen, config->tls_certificate, config->tls_key, error) ||
        (local != &server && !server_open(local, "127.0.0.1:0", NULL, NULL, error)))
        return false;
    Service *service = service_open(config, error);
    if (!service || !client_file_write(service, local->url, error) ||
        !server_start(&server, service, error) ||
        (local != &server && !server_start(local, service, error)))
        return false;
    announce(service, server.url);

    int signal;
    sigwait(stop_signals, &signal);
    Parting parting = signal == SIGUSR1 ? GUESTS_SUSPEND : GUESTS_RUN_ON;
    g_message("stopping; running sandboxes %s",
              parting == GUESTS_SUSPEND ? "stop with their RAM until the next start" : "go on");

    /* A second signal ends us at once, which loses no snapshot. */
    pthread_sigmask(SIG_UNBLOCK, stop_signals, NULL);
    service_close(service, parting);
    exchanges_drain();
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
