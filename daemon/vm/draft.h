/* The part of a VM's next checkpoint that can be written while its guest runs.
 *
 * No record names a draft, and the RAM helper still counts from the base. So a draft can be
 * dropped at any time, and must be after any failure. One thread at a time works on it. */
#pragma once

#include "daemon/util/io.h"
#include "daemon/vm/internal.h"

/* So few pages are quicker taken in the pause than twice. */
#define FEW_PAGES (1 * MIB / PAGE_BYTES)

struct Draft {
    Vm *vm;
    CheckpointWriter *writer;
    RamState ram;

    uint64_t *pending; /* written pages that the writer lacks, as of the last scan */
    bool scanned;
    uint64_t faults; /* QEMU's count at that scan */

    uint64_t first_layer; /* the oldest that the writer lacks */
    NewLayer *next_layer; /* made early, since that takes a sync */
};

Draft *draft_new(Vm *vm, GError **error);
void draft_free(Draft *draft);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Draft, draft_free)

/* A guess that saves a scan, and never decides what is stored. */
bool draft_may_lack_many_pages(const Draft *draft);

bool draft_scan(Draft *draft, GError **error);
uint64_t draft_count_pending(const Draft *draft);

/* Moves at most `limit` of the pending pages into the writer, and begins to sync them. */
bool draft_store_pages(Draft *draft, uint64_t limit, GError **error);

bool draft_seal_layer(Draft *draft, GError **error);
bool draft_store_layers(Draft *draft, GError **error);
