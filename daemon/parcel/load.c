#include "daemon/parcel/assembly.h"
#include "daemon/parcel/file.h"
#include "daemon/parcel/file_format.h"
#include "daemon/util/json.h"
#include "daemon/util/pipeline.h"

struct Loader {
    Store *store;
    bool with_ram;
    Doorkeeper admit;
    void *context;

    Pipeline *pipeline;
    Description *description;
    Assembly *assembly;

    guint number; /* of the chunk that is arriving */
    ChunkHeader header;
    char *chunk; /* with its header; NULL until that is whole */
    size_t received;
};

static size_t largest_chunk(guint number)
{
    return number == CHUNK_DESCRIPTION ? MAX_DESCRIPTION_BYTES
           : number == CHUNK_LAYOUT    ? MAX_LAYOUT_BYTES
                                       : BLOB_BYTES;
}

static bool fail_chunk(GError **error, guint number)
{
    return fail(error, ERROR_INVALID_REQUEST, "the file is damaged in its chunk %u", number);
}

static GBytes *open_chunk(void *unused, guint number, GBytes *chunk, GError **error)
{
    GBytes *plain = chunk_open(chunk, largest_chunk(number));
    if (!plain)
        fail_chunk(error, number);
    return plain;
}

static bool use_chunk(void *context, guint number, GBytes *plain, GError **error)
{
    Loader *loader = context;
    if (number == CHUNK_LAYOUT)
        return (loader->assembly = assembly_new(loader->store, loader->description, plain,
                                                loader->with_ram, error));
    if (number != CHUNK_DESCRIPTION)
        return assembly_put(loader->assembly, number - CHUNK_FIRST_BLOB, plain, error);

    json_auto_t *json = json_from_bytes(plain, JSON_MAX_VALUES, error);
    if (!json) {
        g_prefix_error(error, "the snapshot's description ");
        return false;
    }
    return (loader->description = description_parse(json, error)) &&
           loader->admit(loader->context, loader->description, error);
}

Loader *loader_new(Store *store, bool with_ram, Doorkeeper admit, void *context)
{
    Loader *loader = g_new(Loader, 1);
    *loader = (Loader){ store, with_ram, admit, context,
                        pipeline_new(BLOB_DEPTH, open_chunk, use_chunk, loader) };
    return loader;
}

void loader_free(Loader *loader)
{
    pipeline_free(loader->pipeline);
    g_clear_pointer(&loader->assembly, assembly_free);
    g_clear_pointer(&loader->description, description_free);
    g_free(loader->chunk);
    g_free(loader);
}

static bool is_whole(const Loader *loader)
{
    return loader->description && loader->number == CHUNK_FIRST_BLOB + loader->description->blobs;
}

static bool fail_foreign(GError **error)
{
    return fail(
        error, ERROR_INVALID_REQUEST,
        "this is not a file from 'snapshot save --full'; a .tar.gz of files is imported into "
        "a sandbox instead");
}

static bool begin_chunk(Loader *loader, GError **error)
{
    const ChunkHeader *header = &loader->header;
    ChunkHeader expected = chunk_header(loader->number);
    bool is_ours = memcmp(header, &expected, offsetof(ChunkHeader, version)) == 0;
    if (loader->number == 0 && !is_ours)
        return fail_foreign(error);
    if (loader->number == 0 && header->version > FILE_VERSION)
        return fail(error, ERROR_INVALID_REQUEST, "the file comes from a newer version of Cairn");
    if (memcmp(header, &expected, offsetof(ChunkHeader, size)) != 0 || !header->size ||
        header->size > codec_bound(largest_chunk(loader->number)))
        return fail_chunk(error, loader->number);

    loader->chunk = memcpy(g_malloc(sizeof *header + header->size), header, sizeof *header);
    return true;
}

/* The description and the layout are judged at once, since they say what must follow. */
static bool end_chunk(Loader *loader, GError **error)
{
    GBytes *chunk = g_bytes_new_take(g_steal_pointer(&loader->chunk), loader->received);
    loader->received = 0;
    return pipeline_add(loader->pipeline, loader->number++, chunk, error) &&
           (loader->assembly || pipeline_drain(loader->pipeline, 0, error));
}

bool loader_write(Loader *loader, const void *data, size_t size, GError **error)
{
    for (const char *next = data, *end = next + size; next < end;) {
        if (is_whole(loader))
            return fail(error, ERROR_INVALID_REQUEST, "the file goes on after its last chunk");

        char *target = loader->chunk ? loader->chunk : (char *)&loader->header;
        size_t wanted = sizeof loader->header + (loader->chunk ? loader->header.size : 0);
        size_t count = MIN(wanted - loader->received, (size_t)(end - next));
        memcpy(target + loader->received, next, count);
        next += count;
        if ((loader->received += count) == wanted &&
            !(loader->chunk ? end_chunk(loader, error) : begin_chunk(loader, error)))
            return false;
    }
    return true;
}

Checkpoint *loader_finish(Loader *loader, const Description **description, uint64_t *added,
                          GError **error)
{
    if (!loader->number && !loader->chunk)
        fail_foreign(error);
    else if (!is_whole(loader))
        fail(error, ERROR_INVALID_REQUEST, "the file is cut short in its chunk %u", loader->number);

    g_autoptr(Checkpoint) pages = is_whole(loader) && pipeline_drain(loader->pipeline, 0, error)
                                      ? assembly_save(loader->assembly, NULL, error)
                                      : NULL;
    *description = loader->description;
    return pages ? assembly_finish(loader->assembly, added, error) : NULL;
}
