#include "daemon/archive/export.h"

#include "daemon/archive/entries.h"
#include "daemon/archive/gzip.h"
#include "daemon/archive/manifest.h"
#include "daemon/util/io.h"

#include <archive.h>
#include <archive_entry.h>
#include <sys/stat.h>

#define BLOCK_BYTES (64 * KIB)

typedef struct {
    Source tree;
    struct archive *tar;
    struct archive_entry *header;
    Gzip *gzip;
    GString *output;
    bool ended;

    Entry entry;                 /* read, and not yet written unless `in_file` */
    char previous[PATH_MAX + 1]; /* the last name written, with a slash if it is a directory */
    bool in_file;
    uint64_t position;
    FileChunk chunk; /* what is left of it */
    bool last_chunk;
    char block[BLOCK_BYTES];
} Export;

static void export_free(void *context)
{
    Export *export = context;
    export->tree.free(export->tree.context);

    /* Otherwise freeing it would pad out the current file, however large. */
    if (!export->ended)
        archive_write_fail(export->tar);
    archive_write_close(export->tar);
    archive_write_free(export->tar);
    archive_entry_free(export->header);
    gzip_free(export->gzip);
    g_string_free(export->output, TRUE);
    g_free(export);
}

static la_ssize_t compress_block(struct archive *tar, void *context, const void *data, size_t size)
{
    Export *export = context;
    if (size)
        gzip_compress(export->gzip, data, size, export->output);
    return (la_ssize_t)size;
}

static bool write_header(Export *export, const FileEntry *entry, const char *name,
                         const char *target, GError **error)
{
    struct archive_entry *header = archive_entry_clear(export->header);
    archive_entry_set_pathname(header, name);
    archive_entry_set_mode(header, entry->mode);
    archive_entry_set_uid(header, entry->uid);
    archive_entry_set_gid(header, entry->gid);
    archive_entry_set_mtime(header, CLAMP(entry->modified, 0, (INT64_C(1) << 33) - 1), 0);
    archive_entry_set_size(header, S_ISREG(entry->mode) ? (la_int64_t)entry->size : 0);
    archive_entry_set_symlink(header, S_ISLNK(entry->mode) ? target : NULL);
    return archive_write_header(export->tar, header) == ARCHIVE_OK ||
           fail(error, ERROR_NODE, "cannot put '%.200s' in an archive", name);
}

static bool out_of_place(const Entry *entry, GError **error)
{
    return fail(error, ERROR_NODE, "the guest sent '%.200s' out of place", entry->name);
}

static bool is_clean(const char *name)
{
    char clean[PATH_MAX];
    return entry_clean_path(name, clean, NULL) && g_str_equal(clean, name) &&
           !g_str_equal(name, MANIFEST_NAME);
}

/* Whether `name` is a child of an open directory, and sorts after its siblings. Spoils `previous`.
 */
static bool follows(char *previous, const char *name)
{
    size_t parent_length = (size_t)(basename(name) - name);
    if (strncmp(previous, name, parent_length) != 0)
        return false;
    *strchrnul(previous + parent_length, '/') = '\0';
    return strcmp(previous, name) < 0;
}

/* Whoever unpacks the archive must be safe from the guest: no entry may lie outside it or under
 * anything but a directory that came before, or repeat a name, which could be that of a link. */
static bool check_place(Export *export, GError **error)
{
    const Entry *entry = &export->entry;
    mode_t mode = entry->header.mode;
    if (!is_clean(entry->name) || !follows(export->previous, entry->name) ||
        entry->header.size > INT64_MAX / 2 ||
        !(S_ISREG(mode) || S_ISDIR(mode) || (S_ISLNK(mode) && *entry->target)))
        return out_of_place(entry, error);

    stpcpy(stpcpy(export->previous, entry->name), S_ISDIR(mode) ? "/" : "");
    return true;
}

static bool write_entry(Export *export, GError **error)
{
    const Entry *entry = &export->entry;
    if (!check_place(export, error) ||
        !write_header(export, &entry->header, entry->name, entry->target, error))
        return false;

    export->in_file = S_ISREG(entry->header.mode);
    export->position = 0;
    export->chunk = (FileChunk){ 0, 0 };
    export->last_chunk = false;
    return export->in_file || entry_read(&export->tree, &export->entry, error);
}

static bool read_chunk(Export *export, GError **error)
{
    FileChunk *chunk = &export->chunk;
    uint64_t size = export->entry.header.size;
    if (!entry_read_bytes(&export->tree, chunk, sizeof *chunk, error))
        return false;

    if ((export->last_chunk = chunk->size == 0))
        chunk->offset = size;
    return (chunk->offset >= export->position && chunk->offset <= size &&
            chunk->size <= size - chunk->offset) ||
           fail(error, ERROR_NODE, "the guest sent more of '%.200s' than it has",
                export->entry.name);
}

/* A block of the hole before the chunk, or of the chunk. */
static bool write_block(Export *export, GError **error)
{
    FileChunk *chunk = &export->chunk;
    size_t size = MIN(chunk->offset - export->position, BLOCK_BYTES);
    memset(export->block, 0, size);
    if (!size) {
        size = MIN(chunk->size, BLOCK_BYTES);
        if (!entry_read_bytes(&export->tree, export->block, size, error))
            return false;
        *chunk = (FileChunk){ chunk->offset + size, chunk->size - size };
    }

    export->position += size;
    archive_write_data(export->tar, export->block, size);
    return true;
}

static bool advance(Export *export, GError **error)
{
    if (!export->entry.header.name_size) {
        archive_write_close(export->tar);
        gzip_compress(export->gzip, NULL, 0, export->output);
        return export->ended = true;
    }
    if (!export->in_file)
        return write_entry(export, error);
    if (export->position < export->chunk.offset + export->chunk.size)
        return write_block(export, error);
    if (!export->last_chunk)
        return read_chunk(export, error);

    export->in_file = false;
    return entry_read(&export->tree, &export->entry, error);
}

static gssize export_read(void *context, void *data, size_t size, GError **error)
{
    Export *export = context;
    while (!export->output->len && !export->ended)
        if (!advance(export, error))
            return -1;
    return bytes_take(export->output, data, size);
}

static bool read_deleted(Export *export, json_t *deleted, GError **error)
{
    Entry *entry = &export->entry;
    for (size_t total = 0; entry_read(&export->tree, entry, error);) {
        if (entry->header.kind != ENTRY_DELETED)
            return true;
        if (!is_clean(entry->name))
            return out_of_place(entry, error);
        if ((total += entry->header.name_size) > MANIFEST_MAX_BYTES / 2 ||
            json_array_size(deleted) == MANIFEST_MAX_VALUES)
            return fail(error, ERROR_TOO_LARGE,
                        "too many of the image's files are deleted; export the whole root");
        json_array_append_new(deleted, json_sprintf("/%s", entry->name));
    }
    return false;
}

static bool write_manifest(Export *export, json_t *manifest, json_t *deleted, GError **error)
{
    if (!json_object_get(manifest, "deleted"))
        json_object_set(manifest, "deleted", deleted);
    g_autofree char *text = json_dumps(manifest, JSON_INDENT(2));

    FileEntry entry = { .size = strlen(text), .modified = time(NULL), .mode = S_IFREG | 0600 };
    return manifest_check_size(text, entry.size, error) &&
           write_header(export, &entry, MANIFEST_NAME, NULL, error) &&
           archive_write_data(export->tar, text, entry.size) > 0;
}

bool archive_export(Source tree, json_t *manifest, Source *archive, GError **error)
{
    Export *export = g_new0(Export, 1);
    export->tree = tree;
    export->gzip = gzip_new();
    export->output = g_string_new(NULL);
    export->header = archive_entry_new();
    export->tar = archive_write_new();
    archive_write_set_format_gnutar(export->tar);
    archive_write_set_bytes_per_block(export->tar, BLOCK_BYTES);
    archive_write_set_bytes_in_last_block(export->tar, 1);
    archive_write_open2(export->tar, export, NULL, compress_block, NULL, NULL);

    json_auto_t *deleted = json_array();
    if (!read_deleted(export, deleted, error) ||
        (manifest && !write_manifest(export, manifest, deleted, error))) {
        export_free(export);
        return false;
    }
    *archive = (Source){ export, export_read, export_free };
    return true;
}
