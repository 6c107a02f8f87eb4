/* Keeps things that were made from snapshots, for the calls that are likely to follow. A thing goes
 * once it is left unused, newer ones crowd it out, or one of its snapshots is deleted. Any thread
 * may call in, without the service's lock. */
#pragma once

#include "db/snapshots.h"

typedef struct Keeper Keeper;

/* Its things are atomic rc boxes, which `clear` empties. Together they weigh at most `capacity`. */
Keeper *keeper_new(Db *db, GTimeSpan idle_time, size_t capacity, GDestroyNotify clear);

/* Takes a reference of its own, and replaces whatever had that key. */
void keeper_put(Keeper *keeper, const char *key, gpointer thing, size_t weight,
                const char *const *snapshot_ids);

/* Gives a new reference, or NULL. */
gpointer keeper_get(Keeper *keeper, const char *key);

void keeper_clear(Keeper *keeper);

/* Clears it for good. */
void keeper_close(Keeper *keeper);
