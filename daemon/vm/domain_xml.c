/* Saved state fits only the devices that it was saved from. A change to them needs a new
 * MACHINE_VERSION, and the old set must still be built for the old version. */
#include "daemon/vm/domain_xml.h"

#include "daemon/helpers/ram/protocol.h"
#include "daemon/util/io.h"

#include <inttypes.h>
#include <libxml/xmlwriter.h>

/* Huge pages, and the compaction that makes them, would change memory that the user did not. */
#define KERNEL_OPTIONS \
    "quiet nowatchdog no_timer_check tsc=reliable cryptomgr.notests transparent_hugepage=madvise"

/* An emulator does not speculate. And it translates code anew for each address that it runs at, so
 * random addresses make every program several times slower to start. */
#define EMULATED_KERNEL_OPTIONS KERNEL_OPTIONS " mitigations=off norandmaps"

static void start_element(xmlTextWriterPtr xml, const char *name, const char *const *attributes)
{
    xmlTextWriterStartElement(xml, BAD_CAST name);
    for (; *attributes; attributes += 2)
        xmlTextWriterWriteAttribute(xml, BAD_CAST attributes[0], BAD_CAST attributes[1]);
}

/* The element's name is followed by the names and values of its attributes. */
#define OPEN(name, ...) \
    start_element(xml, name, (const char *[]){ __VA_ARGS__ __VA_OPT__(, ) NULL })
#define CLOSE() xmlTextWriterEndElement(xml)
#define EMPTY(...) (OPEN(__VA_ARGS__), CLOSE())
#define TEXT(name, ...) xmlTextWriterWriteFormatElement(xml, BAD_CAST name, __VA_ARGS__)

static void write_memory(xmlTextWriterPtr xml, const DomainPlan *plan)
{
    TEXT("memory", "%" PRIu64, plan->machine->size.ram_mb * KIB);
    /* The RAM helper knows the guest's memory as the one shared mapping of that size. */
    OPEN("memoryBacking");
    EMPTY("nosharepages");
    EMPTY("source", "type", "memfd");
    EMPTY("access", "mode", "shared");
    CLOSE();
}

static void write_boot(xmlTextWriterPtr xml, const DomainPlan *plan, bool kvm)
{
    OPEN("os");
    OPEN("type", "arch", "x86_64", "machine", plan->machine->type);
    xmlTextWriterWriteString(xml, BAD_CAST "hvm");
    CLOSE();
    TEXT("kernel", "%s", plan->kernel);
    TEXT("initrd", "%s", plan->initrd);
    TEXT("cmdline", "%s", kvm ? KERNEL_OPTIONS : EMULATED_KERNEL_OPTIONS);
    CLOSE();
}

static void write_processors(xmlTextWriterPtr xml, const Machine *machine)
{
    g_autofree char *cores = g_strdup_printf("%d", machine->size.vcpus);
    bool passthrough = g_str_has_prefix(machine->cpu, HOST_CPU_PREFIX);
    TEXT("vcpu", "%s", cores);
    OPEN("cpu", "mode", passthrough ? "host-passthrough" : "custom", "check", "none");
    if (!passthrough)
        TEXT("model", "%s", machine->cpu);
    EMPTY("topology", "sockets", "1", "cores", cores, "threads", "1");
    CLOSE();

    OPEN("features");
    EMPTY("acpi");
    EMPTY("apic");
    CLOSE();
    /* No device may change while the guest is paused, its real-time clock included. */
    OPEN("clock", "offset", "utc");
    EMPTY("timer", "name", "rtc", "track", "guest");
    CLOSE();
}

static void write_devices(xmlTextWriterPtr xml, const DomainPlan *plan)
{
    g_autofree char *nbd = g_build_filename(plan->directory, VM_NBD_SOCKET, NULL);
    g_autofree char *agent = g_build_filename(plan->directory, VM_AGENT_SOCKET, NULL);

    OPEN("devices");
    OPEN("disk", "type", "network", "device", "disk");
    EMPTY("driver", "name", "qemu", "type", "raw", "discard", "unmap", "error_policy", "stop",
          "rerror_policy", "stop");
    OPEN("source", "protocol", "nbd");
    EMPTY("host", "transport", "unix", "socket", nbd);
    CLOSE();
    EMPTY("blockio", "logical_block_size", "4096", "physical_block_size", "4096");
    EMPTY("target", "dev", "vda", "bus", "virtio");
    EMPTY("address", "type", "pci", "slot", "3");
    CLOSE();

    OPEN("controller", "type", "virtio-serial", "ports", "2");
    EMPTY("address", "type", "pci", "slot", "2");
    CLOSE();
    OPEN("channel", "type", "unix");
    EMPTY("source", "mode", "bind", "path", agent);
    EMPTY("target", "type", "virtio", "name", "cairn");
    CLOSE();

    EMPTY("controller", "type", "usb", "model", "none");
    EMPTY("memballoon", "model", "none");
    CLOSE();
}

static void write_option(xmlTextWriterPtr xml, const char *name, const char *value)
{
    EMPTY("qemu:arg", "value", name);
    EMPTY("qemu:arg", "value", value);
}

/* libvirt knows neither datagram sockets nor hubs.
 *
 * Without the hub, a frame that the socket had no room for would stay in the card's hands across
 * a pause, and handing it back would write to RAM. A hub takes every frame when QEMU stops. */
static void write_network_card(xmlTextWriterPtr xml, const DomainPlan *plan)
{
    g_autoptr(GString) directory = g_string_new(plan->directory);
    g_string_replace(directory, ",", ",,", 0);
    g_autofree char *wire =
        g_strdup_printf("dgram,id=wire,local.type=unix,local.path=%s/" VM_NIC_SOCKET
                        ",remote.type=unix,remote.path=%s/" VM_WIRE_SOCKET,
                        directory->str, directory->str);

    write_option(xml, "-netdev", wire);
    write_option(xml, "-netdev", "hubport,id=outer,hubid=0,netdev=wire");
    write_option(xml, "-netdev", "hubport,id=inner,hubid=0");
    write_option(xml, "-device",
                 "virtio-net-pci,netdev=inner,addr=4,mac=52:54:00:ca:12:02,romfile=,"
                 "guest_announce=off");
}

static void write_qemu_options(xmlTextWriterPtr xml, const DomainPlan *plan)
{
    g_autofree char *socket = g_build_filename(plan->directory, VM_RAM_SOCKET, NULL);
    g_autofree char *bytes = g_strdup_printf("%" PRIu64, plan->machine->size.ram_mb * MIB);

    OPEN("qemu:commandline");
    /* Saved device state has neither of these sections, so a load must not expect them. */
    write_option(xml, "-global", "migration.send-configuration=off");
    write_option(xml, "-machine", "suppress-vmdesc=on");
    if (plan->machine->size.nics)
        write_network_card(xml, plan);
    EMPTY("qemu:env", "name", "LD_PRELOAD", "value", plan->ram_helper);
    EMPTY("qemu:env", "name", RAM_ENV_SOCKET, "value", socket);
    EMPTY("qemu:env", "name", RAM_ENV_BYTES, "value", bytes);
    EMPTY("qemu:env", "name", RAM_ENV_EXACT, "value", plan->exact_tracking ? "1" : "0");
    CLOSE();
}

char *domain_xml(const DomainPlan *plan)
{
    bool kvm = g_str_equal(plan->machine->accelerator, "kvm");
    xmlBufferPtr buffer = xmlBufferCreate();
    xmlTextWriterPtr xml = xmlNewTextWriterMemory(buffer, 0);
    xmlTextWriterSetIndent(xml, 1);

    OPEN("domain", "type", kvm ? "kvm" : "qemu", "xmlns:qemu",
         "http://libvirt.org/schemas/domain/qemu/1.0");
    TEXT("name", "%s", plan->name);
    write_memory(xml, plan);
    write_boot(xml, plan, kvm);
    write_processors(xml, plan->machine);
    write_devices(xml, plan);
    if (plan->uid) {
        OPEN("seclabel", "type", "static", "model", "dac", "relabel", "no");
        TEXT("label", "+%u:+%u", plan->uid, plan->gid);
        CLOSE();
    }
    write_qemu_options(xml, plan);
    CLOSE();

    xmlFreeTextWriter(xml);
    char *text = g_strdup((const char *)xmlBufferContent(buffer));
    xmlBufferFree(buffer);
    return text;
}
