#include "db/roots.h"

#include "db/sql.h"

#define ROOTS \
    "(SELECT 0 AS kind, checkpoint, id, name, id AS sandbox_id, workspace_id, " \
    "sequence AS family, sequence FROM sandboxes WHERE status != 'deleted' " \
    "UNION ALL SELECT 1, p.checkpoint, p.id, p.name, s.id, s.workspace_id, s.sequence, " \
    "p.sequence " \
    "FROM snapshots p JOIN sandboxes s ON s.id = p.sandbox_id " \
    "UNION ALL SELECT 2, checkpoint, id, name, NULL, NULL, 0, 0 FROM images " \
    "WHERE checkpoint IS NOT NULL " \
    "UNION ALL SELECT 4, checkpoint, original_id, 'a pull that was cut', NULL, NULL, 0, 0 " \
    "FROM partial_pulls " \
    "UNION ALL SELECT 3, b.checkpoint, i.id, i.name, NULL, NULL, 0, 0 " \
    "FROM booted_images b JOIN images i ON i.id = b.image_id)"

static void root_free(gpointer data)
{
    g_autofree Root *root = data;
    g_free(root->id);
    g_free(root->name);
    g_free(root->sandbox_id);
    g_free(root->workspace_id);
}

static gpointer read_root(Row *row)
{
    Root *root = g_new(Root, 1);
    root->kind = (RootKind)row_number(row);
    root->checkpoint = (uint64_t)row_number(row);
    root->id = row_text(row);
    root->name = row_text(row);
    root->sandbox_id = row_text(row);
    root->workspace_id = row_text(row);
    return root;
}

GPtrArray *db_list_roots(Db *db, GError **error)
{
    static const RowType root_row = { read_root, root_free };
    return sql_select(db, "SELECT * FROM " ROOTS " ORDER BY family, kind, sequence DESC", NULL,
                      &root_row, error);
}

GArray *db_list_checkpoints(Db *db, GError **error)
{
    g_autoptr(GPtrArray) rows =
        sql_select(db, "SELECT checkpoint FROM " ROOTS, NULL, &number_row, error);
    GArray *checkpoints = rows ? g_array_new(FALSE, FALSE, sizeof(uint64_t)) : NULL;
    for (guint i = 0; rows && i < rows->len; i++)
        g_array_append_vals(checkpoints, rows->pdata[i], 1);
    return checkpoints;
}

bool db_newest_checkpoint(Db *db, uint64_t *checkpoint, GError **error)
{
    return sql_get_number(db,
                          "SELECT max(newest) FROM (SELECT max(checkpoint) AS newest FROM " ROOTS
                          " UNION SELECT max(ref) FROM blob_slots)",
                          NULL, (int64_t *)checkpoint, error);
}

static bool set_snapshot_damage(Db *db, const char *id, const char *damage, GError **error)
{
    const Param *params = PARAMS(TEXT(damage), TEXT(id));
    int64_t differs;
    return sql_get_number(db, "SELECT count(*) FROM snapshots WHERE damage IS NOT ? AND id = ?",
                          params, &differs, error) &&
           (!differs ||
            sql_change(db, "UPDATE snapshots SET damage = ? WHERE id = ?", params, error));
}

bool db_root_set_damage(Db *db, const Root *root, const char *damage, GError **error)
{
    if (root->kind == ROOT_SNAPSHOT)
        return set_snapshot_damage(db, root->id, damage, error);
    if (!damage || root->kind == ROOT_SANDBOX)
        return true;

    /* With no fingerprint, the default image counts as out of date. */
    return sql_change(db,
                      root->kind == ROOT_PARTIAL_PULL
                          ? "DELETE FROM partial_pulls WHERE checkpoint = ?"
                      : root->kind == ROOT_BOOTED_IMAGE
                          ? "DELETE FROM booted_images WHERE checkpoint = ?"
                          : "UPDATE images SET fingerprint = '' WHERE checkpoint = ?",
                      PARAMS(NUMBER(root->checkpoint)), error);
}
