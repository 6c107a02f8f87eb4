#include "db/images.h"

#include "daemon/util/random.h"
#include "db/sql.h"

#define BOOTED_FORMS_OF_DEFAULT 16
#define BOOTED_FORMS 4

#define SELECT_IMAGES \
    "SELECT i.id, m.id, m.email, i.name, kind, source, cwd, env, checkpoint, size_bytes, " \
    "fingerprint, sandbox_id, i.created_at FROM images i " \
    "LEFT JOIN members m ON m.id = i.member_id " \
    "WHERE i.deleted_at IS NULL AND (kind = 'default' OR ?1 IS NULL OR i.workspace_id = ?1) "

static const char *const kind_names[] = {
    [IMAGE_DEFAULT] = "default",
    [IMAGE_IMPORTED] = "imported",
    [IMAGE_BUILT] = "built",
    [IMAGE_TEMPLATE] = "template",
};

const char *image_kind_name(ImageKind kind)
{
    return kind_names[kind];
}

static ImageKind row_kind(Row *row)
{
    g_autofree char *name = row_text(row);
    ImageKind kind = IMAGE_DEFAULT;
    while (kind < IMAGE_TEMPLATE && !g_str_equal(name, kind_names[kind]))
        kind++;
    return kind;
}

void image_free(Image *image)
{
    g_free(image->id);
    g_free(image->member_id);
    g_free(image->email);
    g_free(image->name);
    g_free(image->source);
    session_clear(&image->session);
    g_free(image->fingerprint);
    g_free(image->sandbox_id);
    g_free(image->created_at);
    g_free(image);
}

static gpointer read_image(Row *row)
{
    Image *image = g_new(Image, 1);
    image->id = row_text(row);
    image->member_id = row_text(row);
    image->email = row_text(row);
    image->name = row_text(row);
    image->kind = row_kind(row);
    image->source = row_text(row);
    row_session(row, &image->session);
    image->checkpoint = (uint64_t)row_number(row);
    image->size_bytes = row_number(row);
    image->fingerprint = row_text(row);
    image->sandbox_id = row_text(row);
    image->created_at = row_text(row);
    return image;
}

static const RowType image_row = { read_image, (GDestroyNotify)image_free };

Image *db_image_get(Db *db, const Caller *caller, const char *name, GError **error)
{
    return sql_get(db, SELECT_IMAGES "AND ?2 IN (i.id, i.name)",
                   PARAMS(TEXT(caller ? caller->workspace_id : NULL), TEXT(name)), &image_row,
                   "image", error);
}

GPtrArray *db_image_list(Db *db, const Caller *caller, GError **error)
{
    return sql_select(db, SELECT_IMAGES "ORDER BY i.rowid", PARAMS(TEXT(caller->workspace_id)),
                      &image_row, error);
}

char *db_image_base_name(Db *db, const char *id, GError **error)
{
    return sql_get(db, "SELECT base_name FROM images WHERE id = ?", PARAMS(TEXT(id)), &text_row,
                   "image", error);
}

char *db_image_stand_in(Db *db, const Caller *caller, const char *base_name, GError **error)
{
    char *known =
        sql_get(db,
                "SELECT id FROM images WHERE base_name = ? AND (kind = 'default' OR "
                "(workspace_id = ? AND deleted_at IS NOT NULL)) ORDER BY rowid LIMIT 1",
                PARAMS(TEXT(base_name), TEXT(caller->workspace_id)), &text_row, "image", NULL);
    if (known)
        return known;

    g_autofree char *id = id_new("img_");
    return sql_change(db,
                      "INSERT INTO images (id, workspace_id, name, base_name, kind, created_at, "
                      "deleted_at) VALUES (?, ?, ?3, ?3, 'imported', " SQL_NOW ", " SQL_NOW ")",
                      PARAMS(TEXT(id), TEXT(caller->workspace_id), TEXT(base_name)), error)
               ? g_steal_pointer(&id)
               : NULL;
}

bool db_image_check_room(Db *db, const Caller *caller, const char *name, GError **error)
{
    g_autoptr(GPtrArray) images = db_image_list(db, caller, error);
    if (!images)
        return false;
    for (guint i = 0; i < images->len; i++)
        if (g_str_equal(((const Image *)images->pdata[i])->name, name))
            return fail(error, ERROR_NAME_TAKEN, "name '%s' is taken by another image", name);

    /* The default image is among them, and does not count. */
    return images->len <= MAX_IMAGES ||
           fail(error, ERROR_LIMIT_REACHED, "a workspace keeps at most %d images; delete one first",
                MAX_IMAGES);
}

Image *db_image_insert(Db *db, const Caller *owner, const Image *pattern, GError **error)
{
    g_autofree char *id = id_new("img_");
    g_autofree char *environment = session_encode_environment(&pattern->session);
    g_autoptr(Transaction) change = sql_begin(db, error);
    if (!change || !db_image_check_room(db, owner, pattern->name, error) ||
        !sql_run(change,
                 "INSERT INTO images (name, sandbox_id, id, workspace_id, member_id, kind, source, "
                 "cwd, env, checkpoint, size_bytes, created_at, base_name) "
                 "VALUES (?1, ?2, ?, ?, ?, ?, ?, ?, ?, ?, ?, " SQL_NOW ", coalesce("
                 "(SELECT base_name FROM images JOIN sandboxes s ON image_id = images.id "
                 "WHERE s.id = ?2), ?1))",
                 PARAMS(TEXT(pattern->name), TEXT(pattern->sandbox_id), TEXT(id),
                        TEXT(owner->workspace_id), TEXT(owner->member_id),
                        TEXT(kind_names[pattern->kind]), TEXT(pattern->source),
                        TEXT(pattern->session.directory), TEXT(environment),
                        NUMBER(pattern->checkpoint), NUMBER(pattern->size_bytes)),
                 error))
        return NULL;

    g_autoptr(Image) image = db_image_get(db, owner, id, error);
    return image && sql_commit_for(change, owner, id, error) ? g_steal_pointer(&image) : NULL;
}

bool db_image_delete(Db *db, const Caller *caller, const char *id, GError **error)
{
    g_autoptr(Transaction) change = sql_begin(db, error);
    return change &&
           sql_run(change, "DELETE FROM booted_images WHERE image_id = ?", PARAMS(TEXT(id)),
                   error) &&
           sql_run(change,
                   "UPDATE images SET checkpoint = NULL, env = '[]', deleted_at = " SQL_NOW
                   " WHERE id = ?",
                   PARAMS(TEXT(id)), error) &&
           sql_commit_for(change, caller, id, error);
}

bool db_default_image_replace(Db *db, const char *fingerprint, uint64_t checkpoint,
                              int64_t size_bytes, GError **error)
{
    g_autoptr(Transaction) change = sql_begin(db, error);
    return change && sql_run(change, "DELETE FROM booted_images", NULL, error) &&
           sql_run(change,
                   "UPDATE images SET fingerprint = ?, checkpoint = ?, size_bytes = ? "
                   "WHERE kind = 'default'",
                   PARAMS(TEXT(fingerprint), NUMBER(checkpoint), NUMBER(size_bytes)), error) &&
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
    int kept = image->kind == IMAGE_DEFAULT ? BOOTED_FORMS_OF_DEFAULT : BOOTED_FORMS;
    g_autoptr(Transaction) change = sql_begin(db, error);
    return change &&
           sql_run(change,
                   "INSERT INTO booted_images (image_id, machine, checkpoint) "
                   "SELECT id, ?, ? FROM images WHERE id = ? AND deleted_at IS NULL",
                   PARAMS(TEXT(machine), NUMBER(checkpoint), TEXT(image->id)), error) &&
           sql_run(
               change,
               "DELETE FROM booted_images WHERE sequence IN (SELECT sequence FROM booted_images "
               "WHERE image_id = ? ORDER BY sequence DESC LIMIT -1 OFFSET ?)",
               PARAMS(TEXT(image->id), NUMBER(kept)), error) &&
           sql_commit(change, error);
}
