/* Any layer that a hostile disk plugin leaves, taken into a checkpoint. If it is accepted, the disk
 * must hold what the log says, and no other page of the store.
 *
 * Input: the pages file's length and, as bits, its holes; then Steps, each of which is a record. */
#include "daemon/store/layer.h"
#include "daemon/util/io.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/unit/support/layers.h"

#include <fcntl.h>
#include <unistd.h>

#define RECORD_BYTES 32
#define SLOTS_PER_BIT 8
#define HOLE_BITS 64
#define MAX_SLOTS (SLOTS_PER_BIT * HOLE_BITS)

typedef enum {
    STEP_AS_GIVEN,
    STEP_NEXT_SLOT,
    STEP_SPOILT, /* as given, and then a bit flips */
    STEP_KINDS,
} StepKind;

typedef struct {
    uint8_t kind;
    Extent extent;
} __attribute__((packed)) Step;

static Store *store;
static Checkpoint *base;
static Contents base_contents;
static Stamp slot_stamps[MAX_SLOTS];

void fuzz_set_up(void)
{
    store = open_store();
    base = change(store, NULL, PART_DISK, &base_contents, 500, 20);
    stamp_anew(slot_stamps, MAX_SLOTS);
}

/* Gives what each slot holds. */
static void write_pages(Input *input, Stamp slots[MAX_SLOTS])
{
    uint64_t length = input_byte(input) % (HOLE_BITS + 1);
    uint64_t holes;
    input_take(input, &holes, sizeof holes);
    auto_fd int fd = open_layer_file(0, "pages", O_WRONLY);
    MUST(ftruncate(fd, (off_t)(length * SLOTS_PER_BIT * PAGE_BYTES)) == 0);

    for (uint64_t bit = 0, slot = 0; bit < length; bit++, slot += SLOTS_PER_BIT)
        if (!(holes >> bit & 1)) {
            memcpy(slots + slot, slot_stamps + slot, SLOTS_PER_BIT * sizeof(Stamp));
            g_autofree char *pages = pages_of(slots + slot, SLOTS_PER_BIT);
            MUST(io_write_at(fd, pages, SLOTS_PER_BIT * PAGE_BYTES, slot * PAGE_BYTES));
        }
}

/* Gives the records before the first spoilt one. */
static GArray *write_log(Input input)
{
    GArray *whole = g_array_new(FALSE, FALSE, sizeof(Extent));
    auto_fd int log = open_layer_file(0, "log", O_WRONLY);
    uint32_t next_slot = 0;
    for (uint64_t number = 0; input.size; number++) {
        Step step;
        input_take(&input, &step, sizeof step);
        Extent extent = step.extent;
        if (step.kind % STEP_KINDS == STEP_NEXT_SLOT)
            extent.ref = page_ref(LAYER_PACK, next_slot);
        next_slot += extent.ref ? extent.count : 0;

        MUST(layer_log_write(log, number, &extent, 1));
        if (step.kind % STEP_KINDS == STEP_SPOILT)
            flip_bit("0.log", number * RECORD_BYTES + step.kind % RECORD_BYTES, 0);
        else if (whole->len == number)
            g_array_append_val(whole, extent);
    }
    return whole;
}

static void check_disk(const Checkpoint *checkpoint, const GArray *records, const Stamp *slots)
{
    Contents expected = base_contents;
    for (guint i = 0; i < records->len; i++) {
        const Extent *record = &g_array_index(records, Extent, i);
        g_assert_cmpuint(record->count, <=, MODEL_PAGES);
        g_assert_cmpuint(record->page, <=, MODEL_PAGES - record->count);
        for (uint64_t j = 0, slot = ref_slot(record->ref); j < record->count; j++, slot++)
            expected.pages[record->page + j] = record->ref && slot < MAX_SLOTS ? slots[slot] : 0;
    }
    MUST(checkpoint_verify(checkpoint, &no_error));
    assert_part(checkpoint, PART_DISK, &expected);
}

void fuzz_one(Input input)
{
    Stamp slots[MAX_SLOTS] = { 0 };
    write_pages(&input, slots);
    g_autoptr(GArray) records = write_log(input);

    CheckpointWriter *writer = begin(store, base);
    if (put_layer(writer, 0, NULL)) {
        g_autoptr(Checkpoint) checkpoint = finish(writer);
        check_disk(checkpoint, records, slots);
    } else {
        writer_free(writer);
    }
    remove_layer(0);
    MUST(collect(store, &no_error));
}
