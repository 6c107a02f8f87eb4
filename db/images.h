#pragma once

#include "db/db.h"

typedef struct {
    char *id;
    char *name;
    char *fingerprint;
    uint64_t checkpoint;
} Image;

void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

Image *db_image_get(Db *db, const char *name, GError **error);

/* Adds or replaces the image of that name. Replacing it keeps its id and drops its booted forms. */
bool db_image_put(Db *db, const char *name, const char *fingerprint, uint64_t checkpoint,
                  GError **error);

/* `checkpoint` is 0 if the image has not been booted on that machine. */
bool db_booted_image_get(Db *db, const Image *image, const char *machine, uint64_t *checkpoint,
                         GError **error);

/* Only the most recent few are kept. */
bool db_booted_image_put(Db *db, const Image *image, const char *machine, uint64_t checkpoint,
                         GError **error);
