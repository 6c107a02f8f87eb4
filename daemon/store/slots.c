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

static uint64_t *bitmap_for(SlotSet *set, gpointer pack, uint64_t bits)
{
    GArray *words = g_hash_table_lookup(set->bitmaps, pack);
    if (!words) {
        words = g_array_new(FALSE, TRUE, sizeof(uint64_t));
        g_hash_table_insert(set->bitmaps, pack, words);
    }
    return widen(words, bits);
}

void slots_add(SlotSet *set, PageRef first, uint64_t count)
{
    bitmap_fill(bitmap_for(set, GUINT_TO_POINTER(ref_pack(first)), ref_slot(first) + count),
                ref_slot(first), count, true);
}

bool slots_has_all(SlotSet *set, PageRef first, uint64_t count)
{
    GArray *words = g_hash_table_lookup(set->bitmaps, GUINT_TO_POINTER(ref_pack(first)));
    uint64_t end = ref_slot(first) + count;
    return words && end <= words->len * UINT64_C(64) &&
           bitmap_find(widen(words, 0), end, ref_slot(first), false) == end;
}

bool slots_has(SlotSet *set, PageRef ref)
{
    return slots_has_all(set, ref, 1);
}

void slots_merge(SlotSet *set, SlotSet *more, SlotSet *repeated)
{
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, more->bitmaps);
    GArray *words;
    for (gpointer pack; g_hash_table_iter_next(&iter, &pack, (gpointer *)&words);) {
        uint64_t *all = bitmap_for(set, pack, words->len * UINT64_C(64));
        uint64_t *twice = bitmap_for(repeated, pack, words->len * UINT64_C(64));
        for (guint i = 0; i < words->len; i++) {
            twice[i] |= all[i] & g_array_index(words, uint64_t, i);
            all[i] |= g_array_index(words, uint64_t, i);
        }
    }
}

uint64_t slots_count_outside(SlotSet *set, SlotSet *other)
{
    uint64_t count = 0;
    GHashTableIter iter;
    g_hash_table_iter_init(&iter, set->bitmaps);
    GArray *words;
    for (gpointer pack; g_hash_table_iter_next(&iter, &pack, (gpointer *)&words);) {
        const uint64_t *excluded = bitmap_for(other, pack, words->len * UINT64_C(64));
        for (guint i = 0; i < words->len; i++)
            count +=
                (uint64_t)__builtin_popcountll(g_array_index(words, uint64_t, i) & ~excluded[i]);
    }
    return count;
}

void slots_forget(SlotSet *set, PackId pack)
{
    g_hash_table_remove(set->bitmaps, GUINT_TO_POINTER(pack));
}

void slots_clear(SlotSet *set)
{
    g_hash_table_remove_all(set->bitmaps);
}

GArray *slots_list_packs(SlotSet *set)
{
    return pack_ids_of(set->bitmaps);
}

const uint64_t *slots_bitmap(SlotSet *set, PackId pack, uint64_t slots)
{
    GArray *words = g_hash_table_lookup(set->bitmaps, GUINT_TO_POINTER(pack));
    return words ? widen(words, slots) : NULL;
}
