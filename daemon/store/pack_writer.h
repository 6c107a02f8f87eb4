/* Makes one pack. One thread at a time. Collection ignores the pack until the writer is freed, and
 * then removes it unless a checkpoint has come to use it. */
#pragma once

#include "daemon/store/appender.h"
#include "daemon/store/pack.h"

typedef struct {
    Store *store;
    PackId id;
    int fd;
    Appender *appender;
    GArray *checksums;
} PackWriter;

PackWriter *pack_writer_new(Store *store, GError **error);

/* Makes a pack of the first `slots` of an existing file, without copying them; the caller fills in
 * `checksums`. Gives NULL, harmlessly, if the file cannot be linked or someone could still write
 * to it. */
PackWriter *pack_writer_adopt(Store *store, const char *path, uint64_t slots);

void pack_writer_free(PackWriter *writer);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PackWriter, pack_writer_free)

/* Gives 0 on failure. */
PageRef pack_writer_add(PackWriter *writer, const void *page, Checksum checksum, GError **error);

/* Ends the file, which then never changes again. It is durable once its appender is drained. */
bool pack_writer_seal(PackWriter *writer, GError **error);
