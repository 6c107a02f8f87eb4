/* A plain tar of private, sparse files, made on a thread of its own while it is read. */
#pragma once

#include "daemon/util/bytes.h"

/* Once the reader has gone, the sink fails. */
typedef bool (*TarFiller)(void *context, FileSink *sink, GError **error);

/* The source fails as `fill` does. Freeing it frees `context`, and so does a failure here. */
bool sparse_tar_start(TarFiller fill, void *context, GDestroyNotify free_context, Source *source,
                      GError **error);
