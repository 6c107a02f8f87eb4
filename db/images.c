#include "db/images.h"

#include "daemon/util/random.h"
#include "db/sql.h"

#define MAX_BOOTED_IMAGES 16

void image_free(Image *image)
{
    g_free(image->id);
    g_free(image->name);
    g_free(image->fingerprint);
    g_free(image);
}

static gpointer read_image(Row *row)
{
    Image *image = g_new(Image, 1);
    image->id = row_text(row);
    image->name = row_text(row);
    image->fingerprint = row_text(row);
    image->checkpoint = (uint64_t)row_number(row);
    return image;
}

Image *db_image_get(Db *db, const char *name, GError **error)
{
    static const RowType image_row = { read_image, (GDestroyNotify)image_free };
    return sql_get(db, "SELECT id, name, fingerprint, checkpoint FROM images WHERE ? IN (name, id)",
                   PARAMS(TEXT(name)), &image_row, "image", error);
}

bool db_image_put(Db *db, const char *name, const char *fingerprint, uint64_t checkpoint,
                  GError **error)
{
    g_autofree char *id = id_new("img_");
    g_autoptr(Transaction) change = sql_begin(db, error);
    return change &&
           sql_run(
               change,
               "DELETE FROM booted_images WHERE image_id IN (SELECT id FROM images WHERE name = ?)",
               PARAMS(TEXT(name)), error) &&
           sql_run(change,
                   "INSERT INTO images VALUES (?1, ?2, ?3, ?4) "
                   "ON CONFLICT (name) DO UPDATE SET fingerprint = ?3, checkpoint = ?4",
                   PARAMS(TEXT(id), TEXT(name), TEXT(fingerprint), NUMBER(checkpoint)), error) &&
           sql_commit(change, error);
}

bool db_booted_image_get(Db *db, const Image *image, const char *machine, uint64_t *checkpoint,
                         GError **error)
{
    return sql_get_number(
        db, "SELECT max(checkpoint) FROM booted_images WHERE image_id = ? AND machine = ?",
        PARAMS(TEXT(image->id), TEXT(machine)), (int64_t *)checkpoint, error);
}

bool db_booted_image_put(Db *db, const Image *image, const char *machine, uint64_t checkpoint,
                         GError **error)
{
    g_autoptr(Transaction) change = sql_begin(db, error);
    return change &&
           sql_run(change,
                   "INSERT INTO booted_images (image_id, machine, checkpoint) VALUES (?, ?, ?)",
                   PARAMS(TEXT(image->id), TEXT(machine), NUMBER(checkpoint)), error) &&
           sql_run(change,
                   "DELETE FROM booted_images WHERE sequence NOT IN "
                   "(SELECT sequence FROM booted_images ORDER BY sequence DESC LIMIT ?)",
                   PARAMS(NUMBER(MAX_BOOTED_IMAGES)), error) &&
           sql_commit(change, error);
}
