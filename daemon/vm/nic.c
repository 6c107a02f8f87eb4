/* Joins a VM's network card to the gateway.
 *
 * QEMU sends each frame as a datagram to a name in the VM's directory, and drops it if no one is
 * there. So a wire comes and goes without a word to QEMU, and a machine is the same with or
 * without one. */
#include "daemon/util/files.h"
#include "daemon/vm/gateway.h"
#include "daemon/vm/internal.h"

#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* These names are no longer than the VM's other sockets', which exist. */
static struct sockaddr_un address_of(const Vm *vm, const char *name)
{
    struct sockaddr_un address = { .sun_family = AF_UNIX };
    g_snprintf(address.sun_path, sizeof address.sun_path, "%s/%s", vm->directory, name);
    return address;
}

static int open_datagram_socket(void)
{
    return socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
}

/* A socket that is connected to QEMU forbids anyone else to connect. */
static bool has_wire(const Vm *vm)
{
    struct sockaddr_un wire = address_of(vm, VM_WIRE_SOCKET);
    auto_fd int probe = open_datagram_socket();
    return connect(probe, &wire, sizeof wire) == 0 || (errno != ECONNREFUSED && errno != ENOENT);
}

void nic_unplug(const Vm *vm)
{
    if (vm->machine.size.nics)
        unlink(address_of(vm, VM_WIRE_SOCKET).sun_path);
}

static bool plug(Vm *vm, GError **error)
{
    struct sockaddr_un wire = address_of(vm, VM_WIRE_SOCKET);
    struct sockaddr_un nic = address_of(vm, VM_NIC_SOCKET);
    auto_fd int fd = open_datagram_socket();
    nic_unplug(vm);
    if (fd < 0 || bind(fd, &wire, sizeof wire) < 0 || connect(fd, &nic, sizeof nic) < 0 ||
        chmod(wire.sun_path, 0600) < 0 || chown(wire.sun_path, vm->uid, (gid_t)-1) < 0)
        return fail_errno(error, "cannot reach QEMU's network card");
    return gateway_plug(vm->hypervisor->gateway, vm->uid, fd, vm->ram->pidfd, error);
}

/* A later daemon finds the same number for the same wire. */
static uint64_t identify_wire(const Vm *vm)
{
    return file_stamp(address_of(vm, VM_WIRE_SOCKET).sun_path);
}

void vm_want_network(Vm *vm, bool wanted)
{
    vm->networked =
        wanted && vm->machine.size.nics && vm->uid && !gateway_obstacle(vm->hypervisor->gateway);
}

bool vm_network_is_stale(const Vm *vm)
{
    return vm->networked && (!has_wire(vm) || vm->resolvers_stamp != gateway_resolvers_stamp());
}

bool vm_connect_network(Vm *vm, GError **error)
{
    if (!vm->networked)
        return true;

    Resolvers resolvers;
    NetworkMessage network = { 0 };
    vm->resolvers_stamp = gateway_resolvers_stamp();
    bool connected = gateway_refresh(vm->hypervisor->gateway, &resolvers, error) &&
                     (has_wire(vm) || plug(vm, error));
    if (connected) {
        network.wire = identify_wire(vm);
        memcpy(network.resolv_conf, resolvers.for_guests, sizeof network.resolv_conf);
    }
    channel_set_network(vm->channel, &network);
    return connected;
}
