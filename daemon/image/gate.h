/* A pull's only way to the network: a SOCKS5 proxy on a socket in its workshop.
 *
 * It connects to public addresses, and to the registries that the operator named. It judges the
 * very address that it connects to, so redirects, token servers and DNS get no further. */
#pragma once

#include "daemon/image/reference.h"

typedef struct Gate Gate;

/* `registries` is the setting private-registries. */
Gate *gate_open(int directory, const char *registries, const Reference *reference, GError **error);
void gate_close(Gate *gate);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Gate, gate_close)

/* The host and port by which the gate's client must ask for the reference's registry. */
const char *gate_registry(const Gate *gate);

/* Whether the operator named that registry with http://. */
bool gate_allows_plain_http(const Gate *gate);

/* Why it first turned a connection away, or NULL. */
const char *gate_refusal(Gate *gate);
