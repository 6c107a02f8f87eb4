/* What the commands for sandboxes, images and keys do alike. */
#pragma once

#include "cli/resolve.h"
#include "cli/table.h"

bool collection_list(const Invocation *call, const Kind *kind, const Column *columns,
                     GError **error);

/* Deletes what the operands name, and says of each that it is `fate`. */
bool collection_delete(const Invocation *call, const Kind *kind, const char *fate, GError **error);
