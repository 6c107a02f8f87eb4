#include "daemon/vm/machine.h"

/* Also names the set of devices in domain_xml.c. Version 2 is version 1 with a network card. */
#define MACHINE_VERSION 2

char *machine_name_boot(GBytes *kernel, GBytes *initrd)
{
    return g_compute_hmac_for_bytes(G_CHECKSUM_SHA256, initrd, kernel);
}

char *machine_describe(const Machine *machine, bool responsive)
{
    return g_strdup_printf("version=%d&vcpus=%d&ram_mb=%d&disk_gb=%d&type=%s&accelerator=%s&cpu=%s"
                           "&boot=%s&responsive=%d",
                           1 + machine->size.nics, machine->size.vcpus, machine->size.ram_mb,
                           machine->size.disk_gb, machine->type, machine->accelerator, machine->cpu,
                           machine->boot, responsive);
}

static const char *text_of(GHashTable *fields, const char *name)
{
    const char *text = g_hash_table_lookup(fields, name);
    return text ? text : "";
}

static int number_of(GHashTable *fields, const char *name)
{
    return (int)g_ascii_strtoll(text_of(fields, name), NULL, 10);
}

bool machine_parse(const char *description, Machine *machine, bool *responsive, GError **error)
{
    g_autoptr(GHashTable) fields = g_uri_parse_params(description, -1, "&", 0, NULL);
    int version = fields ? number_of(fields, "version") : 0;
    if (version < 1 || version > MACHINE_VERSION)
        return fail(error, ERROR_INVALID_STATE,
                    "the saved machine is of a kind that this version does not know");

    *machine = (Machine){ .size = { number_of(fields, "vcpus"), number_of(fields, "ram_mb"),
                                    number_of(fields, "disk_gb"), version - 1 } };
    g_strlcpy(machine->type, text_of(fields, "type"), sizeof machine->type);
    g_strlcpy(machine->accelerator, text_of(fields, "accelerator"), sizeof machine->accelerator);
    g_strlcpy(machine->cpu, text_of(fields, "cpu"), sizeof machine->cpu);
    g_strlcpy(machine->boot, text_of(fields, "boot"), sizeof machine->boot);
    if (responsive)
        *responsive = number_of(fields, "responsive");
    return true;
}
