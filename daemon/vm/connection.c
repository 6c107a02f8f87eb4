#include "daemon/vm/connection.h"

#include <libvirt/virterror.h>

#define RESTART_WAIT (30 * G_TIME_SPAN_SECOND)
#define CHECK_INTERVAL (200 * G_TIME_SPAN_MILLISECOND)

/* A hung libvirtd must count as dead before a VM that waits for it counts as stuck. */
#define KEEPALIVE_INTERVAL_S 10
#define KEEPALIVE_COUNT 9

struct Connection {
    char *uri;
    GMutex lock;
    GCond renewed;
    virConnectPtr libvirt;
    gint64 last_seen;
};

static gpointer run_events(gpointer unused)
{
    while (virEventRunDefaultImpl() == 0)
        continue;
    g_error("libvirt's event loop failed: %s", virGetLastErrorMessage());
    return NULL;
}

static void ignore_error(void *unused, virErrorPtr error)
{
}

static virConnectPtr dial(const char *uri)
{
    virConnectPtr libvirt = virConnectOpen(uri);
    if (libvirt)
        virConnectSetKeepAlive(libvirt, KEEPALIVE_INTERVAL_S, KEEPALIVE_COUNT);
    return libvirt;
}

static void renew(Connection *connection)
{
    g_warning("libvirtd is gone; sandboxes go on, but cannot be changed until it is back");
    virConnectPtr renewed;
    while (!(renewed = dial(connection->uri)))
        g_usleep(CHECK_INTERVAL);
    g_message("libvirtd is back");

    g_autoptr(virConnect) dead = connection->libvirt;
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->lock);
    connection->libvirt = renewed;
    connection->last_seen = g_get_monotonic_time();
    g_cond_broadcast(&connection->renewed);
}

static gpointer watch(gpointer data)
{
    for (Connection *connection = data;; g_usleep(CHECK_INTERVAL)) {
        if (virConnectIsAlive(connection->libvirt) != 1)
            renew(connection);
        g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->lock);
        connection->last_seen = g_get_monotonic_time();
    }
    return NULL;
}

Connection *connection_open(const char *uri, GError **error)
{
    /* Its errors reach us as results; its own log would repeat them, and warn of every domain. */
    g_setenv("LIBVIRT_LOG_OUTPUTS", "4:file:/dev/null", FALSE);
    virSetErrorFunc(NULL, ignore_error);
    if (virEventRegisterDefaultImpl() < 0) {
        fail_libvirt(error, "cannot start libvirt's event loop");
        return NULL;
    }
    g_thread_unref(g_thread_new("libvirt-events", run_events, NULL));

    static Connection connection;
    if (!(connection.libvirt = dial(uri))) {
        fail_libvirt(error, "cannot connect to libvirt");
        return NULL;
    }
    connection.uri = g_strdup(uri);
    connection.last_seen = g_get_monotonic_time();
    g_thread_unref(g_thread_new("libvirt-watch", watch, &connection));
    return &connection;
}

virConnectPtr connection_get(Connection *connection, GError **error)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->lock);
    while (virConnectIsAlive(connection->libvirt) != 1)
        if (!g_cond_wait_until(&connection->renewed, &connection->lock,
                               connection->last_seen + RESTART_WAIT)) {
            fail(error, ERROR_NODE, "libvirtd does not answer");
            return NULL;
        }
    virConnectRef(connection->libvirt);
    return connection->libvirt;
}

bool connection_is_up(Connection *connection)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->lock);
    return virConnectIsAlive(connection->libvirt) == 1;
}

bool connection_was_replaced(Connection *connection, virConnectPtr earlier)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&connection->lock);
    return connection->libvirt != earlier;
}
