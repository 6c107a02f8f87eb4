#include "daemon/parcel/file.h"
#include "daemon/parcel/file_format.h"
#include "daemon/parcel/layout.h"
#include "daemon/util/json.h"
#include "daemon/util/pipeline.h"

typedef struct {
    Checkpoint *checkpoint;
    Layout *layout;
    GBytes *description;
    Pipeline *pipeline;
    guint begun; /* chunks */
    guint collected;
    GBytes *chunk;
    gsize sent; /* of that */
} Saver;

static GBytes *make_chunk(void *context, guint number, GBytes *unused, GError **error)
{
    const Saver *saver = context;
    g_autoptr(GBytes) plain = number == CHUNK_DESCRIPTION ? g_bytes_ref(saver->description)
                              : number == CHUNK_LAYOUT
                                  ? layout_encode(saver->layout)
                                  : layout_read_blob(saver->layout, saver->checkpoint->store,
                                                     number - CHUNK_FIRST_BLOB, error);
    return plain ? chunk_make(number, plain) : NULL;
}

static bool take_chunk(void *context, guint number, GBytes *chunk, GError **error)
{
    Saver *saver = context;
    saver->chunk = g_bytes_ref(chunk);
    saver->sent = 0;
    saver->collected++;
    return true;
}

static gssize saver_read(void *context, void *data, size_t size, GError **error)
{
    Saver *saver = context;
    guint chunks = CHUNK_FIRST_BLOB + saver->layout->blobs;
    while (!saver->chunk && saver->collected < chunks)
        if (saver->begun < chunks
                ? !pipeline_add(saver->pipeline, saver->begun++, NULL, error)
                : !pipeline_drain(saver->pipeline, chunks - saver->collected - 1, error))
            return -1;
    if (!saver->chunk)
        return 0;

    gsize total;
    const char *bytes = g_bytes_get_data(saver->chunk, &total);
    size = MIN(size, total - saver->sent);
    memcpy(data, bytes + saver->sent, size);
    if ((saver->sent += size) == total)
        g_clear_pointer(&saver->chunk, g_bytes_unref);
    return (gssize)size;
}

static void saver_free(void *context)
{
    g_autofree Saver *saver = context;
    pipeline_free(saver->pipeline);
    g_clear_pointer(&saver->chunk, g_bytes_unref);
    g_bytes_unref(saver->description);
    layout_free(saver->layout);
    checkpoint_release(saver->checkpoint);
}

bool file_save(Checkpoint *checkpoint, Description *description, Source *file, GError **error)
{
    g_autoptr(Layout) layout = layout_plan(checkpoint, NULL, error);
    if (!layout)
        return false;
    description->blobs = layout->blobs;
    json_auto_t *json = description_encode(description, checkpoint, error);
    if (!json)
        return false;

    Saver *saver = g_new(Saver, 1);
    *saver = (Saver){ checkpoint_ref(checkpoint), g_steal_pointer(&layout), json_to_bytes(json),
                      pipeline_new(BLOB_DEPTH, make_chunk, take_chunk, saver) };
    *file = (Source){ saver, saver_read, saver_free };
    return true;
}
