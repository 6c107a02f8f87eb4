/* Which snapshots have had their time. Both lists are of ids. */
#pragma once

#include "db/snapshots.h"

/* Those of one sandbox: now, or once `coming`, which may be NULL, has been added. */
GPtrArray *db_due_snapshots(Db *db, const Sandbox *sandbox, const NewSnapshot *coming,
                            GError **error);

GPtrArray *db_sandboxes_with_due_snapshots(Db *db, GError **error);
