#pragma once

#include "db/sandboxes.h"

#define DEFAULT_IMAGE "default"
#define MAX_IMAGES 100 /* in a workspace */

typedef enum {
    IMAGE_DEFAULT,
    IMAGE_IMPORTED,
    IMAGE_BUILT,
    IMAGE_TEMPLATE,
} ImageKind;

const char *image_kind_name(ImageKind kind);

/* See migrations/ for what the fields mean. Unset ones are NULL or 0. */
typedef struct {
    char *id;
    char *member_id;
    char *email;
    char *name;
    ImageKind kind;
    char *source;
    Session session;
    uint64_t checkpoint;
    int64_t size_bytes;
    char *fingerprint;
    char *sandbox_id;
    char *created_at;
} Image;

void image_free(Image *image);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Image, image_free)

/* `name` may be an id. With no `caller`, it must be one, or the default image's name. */
Image *db_image_get(Db *db, const Caller *caller, const char *name, GError **error);

/* Oldest first, and so beginning with the default image. */
GPtrArray *db_image_list(Db *db, const Caller *caller, GError **error);

/* The name of the image that the file index of this one's sandboxes lists. Also once deleted. */
char *db_image_base_name(Db *db, const char *id, GError **error);

/* The id of an image for sandboxes that came from one of that name on another host: the default
 * image, or else a record of the name alone. */
char *db_image_stand_in(Db *db, const Caller *caller, const char *base_name, GError **error);

/* Fails as an insert would: with ERROR_NAME_TAKEN, or else ERROR_LIMIT_REACHED. */
bool db_image_check_room(Db *db, const Caller *caller, const char *name, GError **error);

/* Adds an image like `pattern`. */
Image *db_image_insert(Db *db, const Caller *owner, const Image *pattern, GError **error);
bool db_image_delete(Db *db, const Caller *caller, const char *id, GError **error);

/* Every image boots with the default one's kernel and agent, so this drops all booted forms. */
bool db_default_image_replace(Db *db, const char *fingerprint, uint64_t checkpoint,
                              int64_t size_bytes, GError **error);

/* `checkpoint` is 0 if the image has not been booted on that machine. */
bool db_booted_image_get(Db *db, const Image *image, const char *machine, uint64_t *checkpoint,
                         GError **error);

/* Only an image's most recent few are kept, and none of one that was deleted meanwhile. */
bool db_booted_image_put(Db *db, const Image *image, const char *machine, uint64_t checkpoint,
                         GError **error);
