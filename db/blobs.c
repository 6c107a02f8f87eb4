#include "db/blobs.h"

#include "db/sql.h"

#include <jansson.h>

#define SELECT_BLOBS \
    "SELECT name, sha256, ref, position, count FROM blobs JOIN blob_slots ON blob_id = id "

static void row_free(gpointer data)
{
    g_autofree BlobRow *row = data;
    g_free(row->name);
    g_free(row->sha256);
}

static gpointer read_row(Row *row)
{
    BlobRow *blob = g_new(BlobRow, 1);
    blob->name = row_text(row);
    blob->sha256 = row_text(row);
    blob->slots.ref = (uint64_t)row_number(row);
    blob->slots.position = (uint32_t)row_number(row);
    blob->slots.count = (uint32_t)row_number(row);
    return blob;
}

static const RowType blob_row = { read_row, row_free };

GPtrArray *db_blobs_in_pack(Db *db, const char *realm, uint32_t pack, GError **error)
{
    return sql_select(
        db, SELECT_BLOBS "WHERE ref BETWEEN ?2 << 32 AND (?2 << 32) + 0xffffffff AND +realm = ?1",
        PARAMS(TEXT(realm), NUMBER(pack)), &blob_row, error);
}

GPtrArray *db_blob_slots(Db *db, const char *realm, const char *name, const char *sha256,
                         GError **error)
{
    return sql_select(db, SELECT_BLOBS "WHERE realm = ? AND name = ? AND sha256 = ?",
                      PARAMS(TEXT(realm), TEXT(name), TEXT(sha256)), &blob_row, error);
}

static bool jot_if_room(Db *db, const char *sql, const Param *params, GError **error)
{
    GError *failure = NULL;
    sql_jot(db, sql, params, NULL, &failure);
    return error_forgive(failure, ERROR_STORAGE_FULL, error);
}

bool db_blob_note(Db *db, const char *realm, const char *name, const char *sha256,
                  const BlobSlots *slots, guint count, GError **error)
{
    json_auto_t *rows = json_array();
    for (guint i = 0; i < count; i++)
        json_array_append_new(rows, json_pack("[Iii]", (json_int_t)slots[i].ref,
                                              (int)slots[i].position, (int)slots[i].count));
    g_autofree char *text = json_dumps(rows, JSON_COMPACT);

    return jot_if_room(db, "INSERT OR IGNORE INTO blobs (realm, name, sha256) VALUES (?, ?, ?)",
                       PARAMS(TEXT(realm), TEXT(name), TEXT(sha256)), error) &&
           jot_if_room(db,
                       "INSERT OR IGNORE INTO blob_slots SELECT value ->> 0, blobs.id, "
                       "value ->> 1, value ->> 2 FROM blobs, json_each(?) "
                       "WHERE realm = ? AND name = ? AND sha256 = ?",
                       PARAMS(TEXT(text), TEXT(realm), TEXT(name), TEXT(sha256)), error);
}

bool db_blob_forget(Db *db, const char *realm, const char *name, GError **error)
{
    return jot_if_room(db, "DELETE FROM blobs WHERE realm = ? AND name = ?",
                       PARAMS(TEXT(realm), TEXT(name)), error);
}

/* A pack above those listed is newer than the list. */
bool db_blobs_forget_packs(Db *db, const char *packs, GError **error)
{
    return sql_jot(
               db,
               "DELETE FROM blob_slots WHERE ref >> 32 NOT IN (SELECT value FROM json_each(?1)) "
               "AND ref >> 32 < (SELECT max(value) FROM json_each(?1))",
               PARAMS(TEXT(packs)), NULL, error) &&
           sql_jot(db, "DELETE FROM blobs WHERE id NOT IN (SELECT blob_id FROM blob_slots)", NULL,
                   NULL, error);
}
