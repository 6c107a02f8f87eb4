/* A set of slots across packs, at one bit for each. Not thread-safe. */
#pragma once

#include "daemon/store/page.h"

typedef struct SlotSet SlotSet;

SlotSet *slots_new(void);
void slots_free(SlotSet *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(SlotSet, slots_free)

void slots_add(SlotSet *set, PageRef first, uint64_t count);
bool slots_has(SlotSet *set, PageRef ref);
bool slots_has_all(SlotSet *set, PageRef first, uint64_t count);
void slots_forget(SlotSet *set, PackId pack);
void slots_clear(SlotSet *set);

/* Adds `more` to `set`, and those that were there already to `repeated`. */
void slots_merge(SlotSet *set, SlotSet *more, SlotSet *repeated);
uint64_t slots_count_outside(SlotSet *set, SlotSet *other);

/* The packs that have members, as a GArray of PackId. */
GArray *slots_list_packs(SlotSet *set);

/* The members in one pack, as a bitmap of at least `slots` bits; NULL if there are none. */
const uint64_t *slots_bitmap(SlotSet *set, PackId pack, uint64_t slots);
