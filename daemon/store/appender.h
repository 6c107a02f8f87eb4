/* Appends pages to a pack while the caller goes on, in large writes and bounded memory. */
#pragma once

#include "daemon/store/store.h"

typedef struct Appender Appender;

/* Writes to `fd`, which stays the caller's, from `offset` on. It first syncs the file's name. */
Appender *appender_new(Store *store, int fd, uint64_t offset);
void appender_free(Appender *appender);

/* A failure may be that of an earlier page. */
bool appender_add(Appender *appender, const void *page, GError **error);

/* Pages bypass the page cache until this is called; then they stay in it. */
void appender_use_cache(Appender *appender);

void appender_begin_sync(Appender *appender);

/* Waits until all that was added before the last appender_begin_sync is durable. */
G_GNUC_WARN_UNUSED_RESULT bool appender_drain(Appender *appender, GError **error);
