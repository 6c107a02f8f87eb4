/* The connection to libvirt. If libvirtd dies, guests go on, and this connects to the next one. */
#pragma once

#include "daemon/util/error.h"

#include <libvirt/libvirt.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(virConnect, virConnectClose)
G_DEFINE_AUTOPTR_CLEANUP_FUNC(virDomain, virDomainFree)

/* Lives as long as the process. Any thread may use it. */
typedef struct Connection Connection;

Connection *connection_open(const char *uri, GError **error);

/* Gives a reference. Waits for a libvirtd that died only just now, since it may be restarting. */
virConnectPtr connection_get(Connection *connection, GError **error);

/* These two never wait. */
bool connection_is_up(Connection *connection);
bool connection_was_replaced(Connection *connection, virConnectPtr earlier);

#define fail_libvirt(error, what) fail(error, ERROR_NODE, "%s: %s", what, virGetLastErrorMessage())
