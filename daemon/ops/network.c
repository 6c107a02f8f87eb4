/* Which sandboxes get a network. One that says nothing gets what its origin and the host allow. */
#include "daemon/ops/internal.h"

char *service_network_trouble(Service *service)
{
    return gateway_trouble(service->hypervisor->gateway);
}

bool network_wants_card(Service *service, NetworkWish wish)
{
    return wish != NETWORK_NONE && !gateway_obstacle(service->hypervisor->gateway);
}

bool network_choose(Service *service, NetworkWish wish, const Checkpoint *origin, Sandbox *pattern,
                    GError **error)
{
    Machine machine;
    if (!machine_parse(origin->manifest.machine, &machine, NULL, error))
        return false;

    const char *obstacle = gateway_obstacle(service->hypervisor->gateway);
    if (!obstacle && !machine.size.nics)
        obstacle = "the sandbox that this one comes from was made without a network card";
    if (obstacle && wish == NETWORK_OUTBOUND)
        return fail(error, ERROR_INVALID_STATE, "network cannot be outbound: %s", obstacle);

    pattern->networked =
        !obstacle && (wish == NETWORK_UNSAID ? pattern->networked : wish == NETWORK_OUTBOUND);
    return true;
}
