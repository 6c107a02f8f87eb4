/* libarchive pulls its input and an upload pushes it, so a thread and a socket lie between. */
#include "daemon/archive/import.h"

#include "daemon/archive/entries.h"
#include "daemon/archive/gzip.h"
#include "daemon/archive/manifest.h"
#include "daemon/util/io.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>
#include <sys/socket.h>
#include <sys/stat.h>

#define BATCH_BYTES (64 * KIB)

/* What headers, padding and anything behind the last entry may add to the files' size. */
#define SLACK_FOR_ENTRY (16 * KIB)
#define SLACK (16 * MIB)

/* libarchive keeps all of an entry's headers in memory, a map of holes at 12 times its size. */
#define MAX_HEADER_BYTES (2 * MIB)

#define RECORD_BYTES 512

#define APPLE_DOUBLE_MAGIC "\x00\x05\x16\x07"

struct Import {
    Sink tree;
    uint64_t max_bytes;
    int sockets[2];
    GThread *thread;

    /* The thread's, until it is joined. */
    Gunzip *gunzip;
    struct archive *tar;
    GString *batch;
    uint64_t entries;
    uint64_t file_bytes;
    uint64_t tar_bytes;
    uint64_t zeros_from;   /* the tar so far has nothing else from here on */
    uint64_t header_limit; /* for `tar_bytes`; 0 outside a header */
    json_t *manifest;
    GError *failure;
};

typedef struct {
    const void *data; /* NULL after the last */
    size_t size;
    la_int64_t offset;
} Block;

static bool is_zero(const char *data, size_t size)
{
    return !size || (!data[0] && memcmp(data, data + 1, size - 1) == 0);
}

static bool measure(Import *import, const char *data, size_t size)
{
    for (size_t end = is_zero(data, size) ? 0 : size; end; end--)
        if (data[end - 1]) {
            import->zeros_from = import->tar_bytes + end;
            break;
        }
    import->tar_bytes += size;

    if (import->header_limit && import->tar_bytes > import->header_limit)
        return fail(&import->failure, ERROR_TOO_LARGE, "an entry has over 2 MiB of headers");
    return import->tar_bytes <= import->file_bytes + import->entries * SLACK_FOR_ENTRY + SLACK ||
           fail(&import->failure, ERROR_TOO_LARGE,
                "the archive holds over 16 MiB besides its files");
}

static la_ssize_t read_tar(struct archive *tar, void *context, const void **block)
{
    Import *import = context;
    gssize size = import->failure ? -1 : gunzip_read(import->gunzip, block, &import->failure);
    return size <= 0 || measure(import, *block, (size_t)size) ? size : -1;
}

/* Keeps the cause, if it lay beneath libarchive. */
static bool fail_tar(Import *import)
{
    const char *why = archive_error_string(import->tar);
    return !import->failure && fail(&import->failure, ERROR_INVALID_REQUEST,
                                    "the archive is damaged, or is no tar: %s", why ? why : "?");
}

static bool read_block(Import *import, Block *block)
{
    int result = archive_read_data_block(import->tar, &block->data, &block->size, &block->offset);
    if (result == ARCHIVE_EOF)
        *block = (Block){ NULL, 0, 0 };
    return result == ARCHIVE_OK || result == ARCHIVE_EOF || fail_tar(import);
}

static bool is_hole(const Block *block)
{
    return !block->size || (block->size >= 4 * KIB && is_zero(block->data, block->size));
}

static bool send_contents(Import *import, const Entry *entry, Block block)
{
    for (uint64_t end = 0, size = entry->header.size; block.data;) {
        FileChunk chunk = { (uint64_t)block.offset, block.size };
        if (chunk.size && (chunk.offset < end || chunk.offset + chunk.size > size))
            return fail(&import->failure, ERROR_INVALID_REQUEST,
                        "the archive is damaged: the parts of '%.200s' do not fit", entry->name);
        end = chunk.size ? chunk.offset + chunk.size : end;

        if (!is_hole(&block))
            entry_append_chunk(import->batch, chunk, block.data);
        if (!entry_send(&import->tree, import->batch, BATCH_BYTES, &import->failure) ||
            !read_block(import, &block))
            return false;
    }
    entry_append_chunk(import->batch, (FileChunk){ 0, 0 }, "");
    return true;
}

static bool take_manifest(Import *import, uint64_t size)
{
    size = MIN(size, MANIFEST_MAX_BYTES + 1);
    g_autofree char *text = g_malloc0(size + 1);
    if (archive_read_data(import->tar, text, size) < 0)
        return fail_tar(import);
    if (!manifest_check_size(text, size, &import->failure))
        return false;

    json_decref(import->manifest);
    import->manifest = manifest_parse(text, size);
    return true;
}

static bool is_unwanted(const char *path, const Block *start)
{
    for (const char *const *identity = identity_paths; *identity; identity++)
        if (g_str_equal(path, *identity + 1))
            return true;

    /* That is where the guest unpacks this archive, and any other on its way in. */
    if (g_str_equal(path, &IMPORTS_DIRECTORY[1]) ||
        g_str_has_prefix(path, &(IMPORTS_DIRECTORY "/")[1]))
        return true;

    size_t magic_size = sizeof APPLE_DOUBLE_MAGIC - 1;
    return !*path || lifo_owns_file(path, start->data, start->size) ||
           (g_str_has_prefix(basename(path), "._") && start->size >= magic_size &&
            memcmp(start->data, APPLE_DOUBLE_MAGIC, magic_size) == 0);
}

static bool count(Import *import, uint64_t size)
{
    if (++import->entries > IMPORT_MAX_ENTRIES)
        return fail(&import->failure, ERROR_TOO_LARGE, "the archive has more than %d entries",
                    IMPORT_MAX_ENTRIES);
    if (size > import->max_bytes - import->file_bytes)
        return fail(&import->failure, ERROR_TOO_LARGE,
                    "the archive's files are larger than the sandbox's disk of %" PRIu64 " MiB",
                    import->max_bytes / MIB);
    import->file_bytes += size;
    return true;
}

static bool read_target(Import *import, struct archive_entry *header, Entry *entry)
{
    const char *linked = archive_entry_hardlink(header);
    if (linked) {
        entry->header = (FileEntry){ .kind = ENTRY_HARD_LINK };
        return entry_clean_path(linked, entry->target, &import->failure);
    }

    const char *target = S_ISLNK(entry->header.mode) ? archive_entry_symlink(header) : NULL;
    return g_strlcpy(entry->target, target ? target : "", PATH_MAX) < PATH_MAX ||
           fail(&import->failure, ERROR_TOO_LARGE, "the link '%.200s' is too long", entry->name);
}

static bool take_entry(Import *import, struct archive_entry *header)
{
    const char *given = archive_entry_pathname(header);
    Entry entry;
    entry.header = (FileEntry){ .size = (uint64_t)archive_entry_size(header),
                                .modified = archive_entry_mtime(header),
                                .mode = archive_entry_mode(header),
                                .uid = (uint32_t)archive_entry_uid(header),
                                .gid = (uint32_t)archive_entry_gid(header) };
    if (!given)
        return fail_tar(import);
    if (!count(import, entry.header.size) ||
        !entry_clean_path(given, entry.name, &import->failure) ||
        !read_target(import, header, &entry))
        return false;

    mode_t mode = entry.header.mode;
    if (S_ISREG(mode) && *given != '/' && g_str_equal(entry.name, MANIFEST_NAME))
        return take_manifest(import, entry.header.size);

    /* GNU tar writes a file that it is given twice as a link to itself. */
    if (entry.header.kind == ENTRY_HARD_LINK && g_str_equal(entry.name, entry.target))
        return true;

    Block start = { NULL, 0, 0 };
    if (S_ISREG(mode) && !read_block(import, &start))
        return false;
    if (is_unwanted(entry.name, &start) || !(S_ISREG(mode) || S_ISDIR(mode) || *entry.target))
        return true;

    entry_append(import->batch, entry.header, entry.name, entry.target);
    return (!S_ISREG(mode) || send_contents(import, &entry, start)) &&
           entry_send(&import->tree, import->batch, BATCH_BYTES, &import->failure);
}

static bool take_entries(Import *import)
{
    archive_read_support_format_tar(import->tar);
    if (archive_read_open(import->tar, import, NULL, read_tar, NULL) != ARCHIVE_OK)
        return fail_tar(import);

    for (;;) {
        /* It warns of each pax name that is not ASCII, and then gives us its bytes, as we want. */
        struct archive_entry *header;
        import->header_limit = import->tar_bytes + MAX_HEADER_BYTES;
        int result = archive_read_next_header(import->tar, &header);
        import->header_limit = 0;
        if (result == ARCHIVE_EOF)
            return true;
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return fail_tar(import);
        if (!take_entry(import, header))
            return false;
        if (archive_read_data_skip(import->tar) != ARCHIVE_OK)
            return fail_tar(import);
    }
}

/* libarchive is content with a tar that stops between entries, and never looks past an empty
 * record. Either would lose files. The checksum, too, comes behind the tar's own end. */
static void check_end(Import *import)
{
    uint64_t end = (uint64_t)archive_read_header_position(import->tar);
    for (const void *rest; read_tar(import->tar, import, &rest) > 0;)
        continue;

    if (import->failure)
        return;
    if (import->tar_bytes < end + RECORD_BYTES)
        fail(&import->failure, ERROR_INVALID_REQUEST, "the archive is cut short");
    else if (import->zeros_from > end)
        fail(&import->failure, ERROR_INVALID_REQUEST,
             "the archive is damaged: data follows its end");
}

static gpointer run(gpointer data)
{
    Import *import = data;
    if (take_entries(import))
        check_end(import);
    shutdown(import->sockets[0], SHUT_RDWR);
    return NULL;
}

Import *import_new(Sink tree, uint64_t max_bytes, GError **error)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets) < 0) {
        fail_errno(error, "cannot start an import");
        return NULL;
    }

    Import *import = g_new(Import, 1);
    *import = (Import){ .tree = tree,
                        .max_bytes = max_bytes,
                        .sockets = { sockets[0], sockets[1] },
                        .gunzip = gunzip_new(sockets[0]),
                        .tar = archive_read_new(),
                        .batch = g_string_new(NULL) };
    import->thread = g_thread_new("import", run, import);
    return import;
}

static bool join(Import *import, GError **error)
{
    shutdown(import->sockets[1], SHUT_WR);
    g_clear_pointer(&import->thread, g_thread_join);
    if (import->failure)
        g_propagate_error(error, g_error_copy(import->failure));
    return !import->failure;
}

void import_free(Import *import)
{
    join(import, NULL);
    archive_read_free(import->tar);
    gunzip_free(import->gunzip);
    fd_close(&import->sockets[0]);
    fd_close(&import->sockets[1]);
    g_string_free(import->batch, TRUE);
    json_decref(import->manifest);
    g_clear_error(&import->failure);
    g_free(import);
}

bool import_write(Import *import, const void *data, size_t size, GError **error)
{
    return io_send(import->sockets[1], data, size, NULL, 0) ||
           (join(import, error) && fail(error, ERROR_INTERNAL, "cannot pass on the archive"));
}

bool import_finish(Import *import, json_t **manifest, GError **error)
{
    bool sound = join(import, error);
    *manifest = import->manifest;
    return sound;
}

bool import_send_deletions(Import *import, GError **error)
{
    const json_t *deleted = json_object_get(import->manifest, "deleted");
    for (size_t i = 0; i < json_array_size(deleted); i++) {
        const char *given = json_string_value(json_array_get(deleted, i));
        char path[PATH_MAX];
        if (!entry_clean_path(given ? given : "", path, error))
            return false;
        if (!*path)
            return fail(error, ERROR_INVALID_REQUEST, "the manifest's deleted[%zu] is no path", i);
        entry_append(import->batch, (FileEntry){ .kind = ENTRY_DELETED }, path, "");
        if (!entry_send(&import->tree, import->batch, BATCH_BYTES, error))
            return false;
    }
    return true;
}

bool import_commit(Import *import, GError **error)
{
    /* Another system's idea of /tmp or /root must not replace the sandbox's. */
    FileEntry commit = { .kind = ENTRY_COMMIT,
                         .mode = manifest_is_ours(import->manifest) ? COMMIT_SETS_DIRECTORIES : 0 };
    const char *directory = manifest_directory(import->manifest);
    entry_append(import->batch, commit, directory ? directory : "", "");
    return entry_send(&import->tree, import->batch, 0, error);
}
