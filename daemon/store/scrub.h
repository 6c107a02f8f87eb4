/* Finds damage: first the bad slots, and then the checkpoints that use them. */
#pragma once

#include "daemon/store/store.h"

/* Hears of the bytes that were just read, and may wait. Gives false to end the scrub. */
typedef bool (*ScrubPacer)(void *context, uint64_t bytes, GError **error);

typedef enum {
    SCRUB_SUSPECTS, /* the packs in which a read has met damage */
    SCRUB_ALL,
} ScrubScope;

bool store_has_suspects(Store *store);

/* Reads packs from the disk itself, past the page cache. Their bad slots then fail every read,
 * until a later scrub finds them sound. Finding damage is no failure. */
bool store_scrub(Store *store, ScrubScope scope, ScrubPacer pace, void *context, GError **error);

/* Pins the store, and remembers what it found sound. One thread at a time. */
typedef struct Survey Survey;

Survey *survey_new(Store *store);
void survey_free(Survey *survey);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Survey, survey_free)

/* Fails with ERROR_DAMAGED if a checkpoint uses a bad slot or a missing pack. Reads only maps. */
bool survey_check(Survey *survey, CheckpointId id, GError **error);
