/* Disk layers in the working directory, as the files NUMBER.pages and NUMBER.log. */
#pragma once

#include "tests/unit/support/model.h"

/* Enough that a writer links the pages file rather than copy it. */
#define LARGE_LAYER_PAGES 300

/* Makes a sealed layer that holds these pages of `contents`. */
void write_layer(uint64_t number, const Contents *contents, uint64_t page, uint64_t count);

/* Creates the file if need be. */
int open_layer_file(uint64_t number, const char *kind, int flags);

bool put_layer(CheckpointWriter *writer, uint64_t number, GError **error);

/* Applies the layers from `first` up to `end`. */
Checkpoint *commit_layers(Store *store, Checkpoint *base, uint64_t first, uint64_t end);

bool layer_is_in_store(uint64_t number);
void remove_layer(uint64_t number);
