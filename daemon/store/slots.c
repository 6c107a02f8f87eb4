#include "daemon/store/slots.h"

#include "daemon/util/bitmap.h"

struct SlotSet {
    GHashTable *bitmaps; /* PackId -> GArray of words */
};

SlotSet *slots_new(void)
{
    SlotSet *set = g_new0(SlotSet, 1);
    set->bitmaps = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    return set;
}

void slots_free(SlotSet *set)
{
    g_hash_table_unref(set->bitmaps);
    g_free(set);
}

static uint64_t *widen(GArray *words, uint64_t bits)
{
    g_array_set_size(words, MAX(words->len, bitmap_bytes(bits) / sizeof(uint64_t)));
    return (uint64_t *)(void *)words->data;
}

void slots_add(SlotSet *set, PageRef first, uint64_t count)
{
    gpointer pack = GUINT_TO_POINTER(ref_pack(first));
    GArray *words = g_hash_table_lookup(set->bitmaps, pack);
    if (!words) {
        words = g_array_new(FALSE, TRUE, sizeof(uint64_t));
        g_hash_table_insert(set->bitmaps, pack, words);
    }
    bitmap_fill(widen(words, ref_slot(first) + count), ref_slot(first), count, true);
}

bool slots_has(SlotSet *set, PageRef ref)
{
    GArray *words = g_hash_table_lookup(set->bitmaps, GUINT_TO_POINTER(ref_pack(ref)));
    return words && ref_slot(ref) / 64 < words->len &&
           bitmap_has((uint64_t *)(void *)words->data, ref_slot(ref));
}

void slots_forget(SlotSet *set, PackId pack)
{
    g_hash_table_remove(set->bitmaps, GUINT_TO_POINTER(pack));
}

void slots_clear(SlotSet *set)
{
    g_hash_table_remove_all(set->bitmaps);
}

const uint64_t *slots_bitmap(SlotSet *set, PackId pack, uint64_t slots)
{
    GArray *words = g_hash_table_lookup(set->bitmaps, GUINT_TO_POINTER(pack));
    return words ? widen(words, slots) : NULL;
}
