/* Any file as a whole snapshot to load. One that is accepted must be a sound checkpoint, whose
 * machine this daemon can read.
 *
 * Input: a byte that asks for the RAM (1) and for a byte of the file to be spoilt (2); the place
 * of that byte; and a section for each chunk, before compression. */
#include "daemon/parcel/file.h"
#include "daemon/parcel/file_format.h"
#include "daemon/util/io.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/support/model.h"

#define PAGES_IN_BLOB 4

static Store *store;

void fuzz_set_up(void)
{
    store = open_store();
}

/* Larger ones are allowed, but would only take time to hash. */
static bool admit(void *unused, const Description *description, GError **error)
{
    return description->part_bytes[PART_KERNEL] + description->part_bytes[PART_INITRD] < MIB ||
           fail(error, ERROR_TOO_LARGE, "the kernel is too large");
}

static void add_chunk(GByteArray *file, guint number, Input section)
{
    size_t size = number < CHUNK_FIRST_BLOB ? section.size : PAGES_IN_BLOB * PAGE_BYTES;
    char *contents = g_malloc(size + 1);
    input_take(&section, contents, size);
    g_autoptr(GBytes) plain = g_bytes_new_take(contents, size);

    g_autoptr(GBytes) chunk = chunk_make(number, plain);
    g_byte_array_append(file, g_bytes_get_data(chunk, NULL), g_bytes_get_size(chunk));
}

static Checkpoint *load(const GByteArray *file, bool with_ram, GError **error)
{
    const Description *description;
    g_autoptr(Loader) loader = loader_new(store, with_ram, admit, NULL);
    return loader_write(loader, file->data, file->len, error)
               ? loader_finish(loader, &description, &(uint64_t){ 0 }, error)
               : NULL;
}

static void check_checkpoint(const Checkpoint *checkpoint)
{
    Machine machine;
    MUST(checkpoint_verify(checkpoint, &no_error));
    MUST(machine_parse(checkpoint->manifest.machine, &machine, NULL, &no_error));
    g_assert_cmpuint(checkpoint->manifest.parts[PART_DISK].bytes, ==, machine.size.disk_gb * GIB);
    g_assert_cmpuint(strspn(machine.boot, "0123456789abcdef"), >=, 32);
}

void fuzz_one(Input input)
{
    uint8_t wishes = input_byte(&input);
    uint16_t place;
    input_take(&input, &place, sizeof place);
    g_autoptr(GByteArray) file = g_byte_array_new();
    for (guint number = 0; input.size || !number; number++)
        add_chunk(file, number, input_section(&input));
    if (wishes & 2)
        file->data[place % file->len] ^= wishes;

    GError *error = NULL;
    Checkpoint *loaded = load(file, wishes & 1, &error);
    check_outcome(loaded, &error);
    if (loaded) {
        g_assert_false(wishes & 2);
        check_checkpoint(loaded);
        checkpoint_release(loaded);
    }
    MUST(collect(store, &no_error));
}
