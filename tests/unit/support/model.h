/* A model of the store's contents, in which one number, a stamp, stands for a page's bytes. */
#pragma once

#include "daemon/store/writer.h"
#include "tests/unit/support/harness.h"

/* 0 is a page of zeros. */
typedef uint32_t Stamp;

/* Spans several leaves of a map. */
#define MODEL_PAGES 1200

typedef struct {
    Stamp pages[MODEL_PAGES];
} Contents;

/* Gives these pages stamps that were never used before. */
void stamp_anew(Stamp *stamps, uint64_t count);

/* The bytes that the stamps stand for. The caller frees them. */
char *pages_of(const Stamp *stamps, uint64_t count);
void assert_pages(const void *pages, const Stamp *stamps, uint64_t count);

/* Mostly short, now and then long. `ref` is left 0. */
Extent random_range(uint64_t pages);

/* Opens or creates the store in the working directory. */
Store *open_store(void);
char *pack_path(PackId id);
guint count_packs(Store *store);
uint64_t store_space(Store *store);

/* Collects with no roots but the Checkpoint objects that exist. */
bool collect(Store *store, GError **error);

/* A writer whose RAM and disk have MODEL_PAGES. */
CheckpointWriter *begin(Store *store, Checkpoint *base);

/* Finishes and frees the writer. */
Checkpoint *finish(CheckpointWriter *writer);

/* Writes these pages of `contents` as they are. */
void put(CheckpointWriter *writer, Part part, const Contents *contents, uint64_t page,
         uint64_t count);

/* Gives the pages new stamps, in `contents` and in a checkpoint derived from `base`. */
Checkpoint *change(Store *store, Checkpoint *base, Part part, Contents *contents, uint64_t page,
                   uint64_t count);

void assert_part(const Checkpoint *checkpoint, Part part, const Contents *contents);
