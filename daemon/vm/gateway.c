#include "daemon/vm/gateway.h"

#include "daemon/helpers/net/protocol.h"
#include "daemon/net/rules.h"
#include "daemon/util/files.h"
#include "daemon/vm/host.h"
#include "daemon/vm/link.h"

#include <resolv.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <unistd.h>

#define SOCKET "gateway"
#define START_WAIT_MS 10000
#define TIMEOUT_S 10

struct Gateway {
    const Config *config;
    const char *directory;
    const char *name;
    char *obstacle;

    GMutex lock;
    Link *link;     /* NULL while none runs */
    uint64_t stamp; /* of the file that its rules follow */
    Resolvers resolvers;
    GError *failure;
};

static bool connect_gateway(Gateway *gateway, int wait_ms, GError **error)
{
    gateway->link = link_open("the network gateway", gateway->directory, SOCKET,
                              GATEWAY_PROTOCOL_VERSION, TIMEOUT_S, wait_ms, error);
    return gateway->link != NULL;
}

/* Root needs none of this. The gateway itself says if it lacks a capability. */
static void pass_on_capabilities(gpointer unused)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    for (int capability = 0; capability < 32; capability++)
        if (GATEWAY_CAPABILITIES & CAP_TO_MASK(capability))
            prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0);
}

static bool start(Gateway *gateway, GError **error)
{
    g_autofree char *program =
        g_build_filename(gateway->config->program_dir, GATEWAY_PROGRAM, NULL);
    g_autofree char *socket = g_build_filename(gateway->directory, SOCKET, NULL);
    char *arguments[] = { program, socket, (char *)gateway->name, NULL };

    int status;
    g_autofree char *complaint = NULL;
    if (!g_spawn_sync("/", arguments, NULL, G_SPAWN_STDOUT_TO_DEV_NULL, pass_on_capabilities, NULL,
                      NULL, &complaint, &status, error))
        return false;
    if (status != 0)
        return fail(error, ERROR_NODE, GATEWAY_PROGRAM " does not start: %s",
                    g_strchomp(complaint));
    return connect_gateway(gateway, START_WAIT_MS, error);
}

/* One that does not answer is ended, and every guest's traffic with it. */
static bool call(Gateway *gateway, const Call *request, GError **error)
{
    GatewayReply reply;
    if (!link_call(gateway->link, request, &reply, sizeof reply, error)) {
        g_clear_pointer(&gateway->link, link_kill);
        return false;
    }
    return !reply.failure[0] ||
           fail(error, ERROR_NODE, "%.*s", (int)sizeof reply.failure, reply.failure);
}

uint64_t gateway_resolvers_stamp(void)
{
    return file_stamp(_PATH_RESCONF);
}

/* Rules that are out of date must not stay in force. */
static bool configure(Gateway *gateway, GError **error)
{
    g_autofree char *text = NULL;
    gateway->stamp = gateway_resolvers_stamp();
    gateway->resolvers =
        resolvers_parse(g_file_get_contents(_PATH_RESCONF, &text, NULL, NULL) ? text : "");
    if (!gateway->resolvers.count)
        g_warning(_PATH_RESCONF " names no IPv4 server, so guests cannot look up names");

    g_autoptr(GArray) allowed = allowed_parse(gateway->config->network_allow, NULL);
    g_autofree char *table =
        g_strdup_printf(GATEWAY_TABLE_FORMAT, gateway->name, gateway->link->pid);
    g_autofree char *rules = rules_write(table, allowed, &gateway->resolvers);
    auto_fd int self = pidfd_open(getpid(), 0);
    if (call(gateway, &(Call){ GATEWAY_CONFIGURE, 0, rules, strlen(rules), &self, 1 }, error))
        return true;
    g_clear_pointer(&gateway->link, link_kill);
    return false;
}

static bool ensure_current(Gateway *gateway, GError **error)
{
    if (gateway->link && !link_is_alive(gateway->link))
        g_clear_pointer(&gateway->link, link_kill);
    if (!gateway->link)
        return start(gateway, error) && configure(gateway, error);
    return gateway->stamp == gateway_resolvers_stamp() || configure(gateway, error);
}

static bool try_out(Gateway *gateway, GError **error)
{
    const Config *config = gateway->config;
    if (g_str_equal(config->network, "off"))
        return fail(error, ERROR_NODE, "cairnd's setting network is off");
    if (!host_isolates(config))
        return fail(error, ERROR_NODE,
                    "cairnd runs without the privilege to keep guests away from the host");

    if (gateway->link)
        configure(gateway, NULL);
    Call probe = { .operation = GATEWAY_PROBE, .argument = (uint64_t)config->first_uid };
    return ensure_current(gateway, error) && call(gateway, &probe, error);
}

Gateway *gateway_open(const Config *config, const char *runtime_dir, const char *name)
{
    static Gateway gateway;
    gateway = (Gateway){ .config = config, .directory = runtime_dir, .name = name };
    connect_gateway(&gateway, 0, NULL);

    g_autoptr(GError) error = NULL;
    if (!try_out(&gateway, &error)) {
        gateway.obstacle = g_utf8_make_valid(error->message, -1);
        g_clear_pointer(&gateway.link, link_kill);
        g_message("guests get no network: %s", gateway.obstacle);
    }
    return &gateway;
}

const char *gateway_obstacle(const Gateway *gateway)
{
    return gateway->obstacle;
}

char *gateway_trouble(Gateway *gateway)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
    return gateway->failure ? g_utf8_make_valid(gateway->failure->message, -1)
                            : g_strdup(gateway->obstacle);
}

/* With the lock held. */
static bool pass_on_failure(const Gateway *gateway, GError **error)
{
    if (gateway->failure)
        g_propagate_error(error, g_error_copy(gateway->failure));
    return !gateway->failure;
}

bool gateway_refresh(Gateway *gateway, Resolvers *resolvers, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
    g_clear_error(&gateway->failure);
    ensure_current(gateway, &gateway->failure);
    *resolvers = gateway->resolvers;
    return pass_on_failure(gateway, error);
}

bool gateway_plug(Gateway *gateway, uid_t uid, int nic, int qemu, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&gateway->lock);
    g_clear_error(&gateway->failure);
    Call plug = { GATEWAY_PLUG, uid, NULL, 0, (int[]){ nic, qemu }, 2 };

    /* One that is dying or hung still looks alive. Its successor gets the second try. */
    if (gateway->link && call(gateway, &plug, NULL))
        return true;
    if (ensure_current(gateway, &gateway->failure))
        call(gateway, &plug, &gateway->failure);
    return pass_on_failure(gateway, error);
}
