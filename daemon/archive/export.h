/* Turns the tree that a guest sends into a .tar.gz, as it is read, in constant memory. */
#pragma once

#include "daemon/util/bytes.h"

#include <jansson.h>

/* Takes over `tree`, also on failure. With a `manifest`, writes it first, after adding the deleted
 * paths unless it has a field for them. */
bool archive_export(Source tree, json_t *manifest, Source *archive, GError **error);
