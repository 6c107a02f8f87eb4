#include "daemon/parcel/description.h"

#include "daemon/parcel/layout.h"
#include "daemon/util/environment.h"
#include "daemon/util/io.h"
#include "daemon/util/names.h"
#include "daemon/util/random.h"
#include "daemon/vm/index.h"
#include "daemon/vm/scratch.h"
#include "guest/protocol.h"

#include <limits.h>

#define DESCRIPTION_VERSION 1
#define MAX_BOOT_FILE_BYTES (64 * MIB)

G_STATIC_ASSERT(PART_COUNT == 6);

void description_free(Description *description)
{
    json_decref(description->json);
    g_strfreev(description->environment);
    g_free(description);
}

json_t *description_encode(const Description *description, const Checkpoint *checkpoint,
                           GError **error)
{
    Machine machine;
    bool responsive;
    if (!machine_parse(checkpoint->manifest.machine, &machine, &responsive, error))
        return NULL;
    machine.boot[0] = '\0';
    g_autofree char *described = machine_describe(&machine, responsive);

    json_t *sizes = json_array();
    for (Part part = 0; part < PART_COUNT; part++)
        json_array_append_new(sizes,
                              json_integer((json_int_t)checkpoint->manifest.parts[part].bytes));

    const Description *d = description;
    json_auto_t *json = json_pack(
        "{s:i, s:s, s:s, s:s?, s:s, s:I, s:O, s:b, s:s, s:s, s:s, s:s, s:b, s:s, s:o, "
        "s:s, s:o, s:i, s:s}",
        "version", DESCRIPTION_VERSION, "id", d->id, "name", d->name, "parent_id", d->parent_id,
        "created_at", d->created_at, "sequence", (json_int_t)d->sequence, "labels", d->labels,
        "pinned", d->pinned, "sandbox_id", d->sandbox_id, "sandbox_name", d->sandbox_name, "region",
        d->region, "image", d->image, "networked", d->networked, "cwd", d->directory, "env",
        environment_to_json(d->environment), "machine", described, "part_bytes", sizes, "blobs",
        d->blobs, "origin", d->origin);
    g_autoptr(Description) read_back = description_parse(json, error);
    return read_back ? json_incref(json) : NULL;
}

static bool require(bool holds, const char *field, GError **error)
{
    return holds || fail(error, ERROR_INVALID_REQUEST, "%s is not valid", field);
}

static bool require_form(const char *text, const char *pattern, const char *field, GError **error)
{
    return require(text_matches(text, pattern), field, error);
}

static bool check_record(const Description *d, GError **error)
{
    g_autoptr(GDateTime) created = g_date_time_new_from_iso8601(d->created_at, NULL);
    g_autofree char *name = snapshot_name_normalize(d->name, error);
    return name && require(g_str_equal(name, d->name), "name", error) &&
           require(id_is_valid(d->id, "snp_"), "id", error) &&
           require(!d->parent_id || id_is_valid(d->parent_id, "snp_"), "parent_id", error) &&
           require(id_is_valid(d->sandbox_id, "sbx_"), "sandbox_id", error) &&
           require_form(created ? d->created_at : "", "^\\d{4}-\\d\\d-\\d\\dT[\\d:]{8}Z$",
                        "created_at", error) &&
           labels_check(d->labels, error) &&
           short_name_check(d->sandbox_name, "sandbox_name", error) &&
           require_form(d->origin, "^(named|unnamed|scheduled)$", "origin", error) &&
           require_form(d->region, "^[\\w.-]{1,63}$", "region", error) &&
           require_form(d->image, "^[\\w.-]{1,63}$", "image", error) &&
           require(d->directory[0] == '/' && strlen(d->directory) < PATH_MAX, "cwd", error);
}

static bool check_machine(const Description *d, GError **error)
{
    MachineSize size = d->machine.size;
    const uint64_t *bytes = d->part_bytes;
    return require(size.vcpus >= 1 && size.vcpus <= MAX_VCPUS, "vcpus", error) &&
           require(size.ram_mb >= MIN_RAM_MB && size.ram_mb <= MAX_RAM_MB &&
                       bytes[PART_RAM] == size.ram_mb * MIB,
                   "ram_mb", error) &&
           require(size.disk_gb >= 1 && size.disk_gb <= MAX_DISK_GB &&
                       bytes[PART_DISK] == size.disk_gb * GIB,
                   "disk_gb", error) &&
           require(size.nics >= d->networked && size.nics <= 1, "nics", error) &&
           require_form(d->machine.type, "^pc-i440fx-[a-z0-9.]+$", "the machine type", error) &&
           require_form(d->machine.accelerator, "^(kvm|tcg)$", "the accelerator", error) &&
           require_form(d->machine.cpu, "^[\\w.-]+$", "the CPU model", error) &&
           require(bytes[PART_DEVICES] && bytes[PART_DEVICES] <= SCRATCH_STATE_BYTES &&
                       bytes[PART_KERNEL] && bytes[PART_KERNEL] <= MAX_BOOT_FILE_BYTES &&
                       bytes[PART_INITRD] && bytes[PART_INITRD] <= MAX_BOOT_FILE_BYTES &&
                       bytes[PART_INDEX] <= MAX_INDEX_BYTES,
                   "part_bytes", error);
}

static bool unpack(Description *d, GError **error)
{
    json_t *parent;
    json_t *environment;
    const char *machine;
    json_int_t sequence, blobs, sizes[PART_COUNT];
    int pinned, networked;
    json_error_t problem;
    if (json_unpack_ex(
            d->json, &problem, 0,
            "{s:s, s:s, s:o, s:s, s:I, s:o, s:b, s:s, s:s, s:s, s:s, s:b, s:s, s:o, s:s, "
            "s:[IIIIII!], s:I, s:s}",
            "id", &d->id, "name", &d->name, "parent_id", &parent, "created_at", &d->created_at,
            "sequence", &sequence, "labels", &d->labels, "pinned", &pinned, "sandbox_id",
            &d->sandbox_id, "sandbox_name", &d->sandbox_name, "region", &d->region, "image",
            &d->image, "networked", &networked, "cwd", &d->directory, "env", &environment,
            "machine", &machine, "part_bytes", &sizes[0], &sizes[1], &sizes[2], &sizes[3],
            &sizes[4], &sizes[5], "blobs", &blobs, "origin", &d->origin) < 0)
        return fail(error, ERROR_INVALID_REQUEST, "%s", problem.text);

    d->parent_id = json_string_value(parent);
    d->environment = environment_from_json(environment);
    d->sequence = sequence;
    d->pinned = pinned;
    d->networked = networked;
    d->blobs = (guint)blobs;
    for (Part part = 0; part < PART_COUNT; part++)
        d->part_bytes[part] = (uint64_t)sizes[part];
    bool read = require(blobs >= 1 && blobs <= MAX_BLOBS, "blobs", error) &&
                environment_check_within(d->environment, MAX_COMMAND_BYTES, "env", error) &&
                machine_parse(machine, &d->machine, &d->responsive, error);
    memset(d->machine.boot, 0, sizeof d->machine.boot);
    return read;
}

Description *description_parse(json_t *json, GError **error)
{
    json_int_t version = json_integer_value(json_object_get(json, "version"));
    if (version > DESCRIPTION_VERSION) {
        fail(error, ERROR_INVALID_REQUEST, "the snapshot comes from a newer version of Cairn");
        return NULL;
    }

    g_autoptr(Description) description = g_new0(Description, 1);
    description->json = json_incref(json);
    if (require(version == DESCRIPTION_VERSION, "version", error) && unpack(description, error) &&
        check_record(description, error) && check_machine(description, error))
        return g_steal_pointer(&description);
    g_prefix_error(error, "the snapshot's description: ");
    return NULL;
}
