/* Deletes the blobs that no record names, while other hosts push, with no lock and no waiting.
 *
 * It assumes only that a write shows in every read and list that begins after it. Each side says
 * what it is about to do, and then looks at what the other has said:
 *
 *   A push claims the blobs that it will reuse or make, and then reads the notices. It sends anew,
 *   under another name, whatever a notice lists or the bucket lacks.
 *   A sweep gives notice of what it will delete, and then reads the claims and the records again.
 *   It spares whatever they name.
 *
 * Whichever wrote second sees the other. A host that died leaves a claim or a notice, which is
 * ignored after a week; one that is alive gives up after a day. */
#pragma once

#include "daemon/bucket/shelf.h"

typedef struct {
    char *name; /* the maker of the push's new blobs */
    gint64 made_at;
    GHashTable *doomed; /* the names of blobs that must not be reused */
} Claim;

/* `reused` is an array of names. Whether each exists must be asked after this. */
Claim *claim_make(Shelf *shelf, json_t *reused, GError **error);
void claim_free(Claim *claim);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Claim, claim_free)

/* Just before the record is written. */
bool claim_still_holds(const Claim *claim, GError **error);

/* Once the record is written, or is sure not to be. A failure only keeps blobs a while longer. */
void claim_withdraw(Shelf *shelf, const Claim *claim);

/* Deletes nothing unless it could read every record. */
bool shelf_sweep(Shelf *shelf, GError **error);
