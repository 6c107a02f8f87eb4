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
    json_t *manifest;
    GError *failure;
};

typedef struct {
    const void *data; /* NULL after the last */
    size_t size;
    la_int64_t offset;
} Block;

static la_ssize_t read_tar(struct archive *tar, void *context, const void **block)
{
    Import *import = context;
    gssize size = import->failure ? -1 : gunzip_read(import->gunzip, block, &import->failure);
    import->tar_bytes += (uint64_t)MAX(size, 0);
    if (size <= 0 ||
        import->tar_bytes <= import->file_bytes + import->entries * SLACK_FOR_ENTRY + SLACK)
        return size;

    fail(&import->failure, ERROR_TOO_LARGE, "the archive holds over 16 MiB besides its files");
    return -1;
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

static bool send_batch(Import *import, size_t at_least, GError **error)
{
    GString *batch = import->batch;
    if (batch->len < at_least)
        return true;
    bool sent = import->tree.write(import->tree.context, batch->str, batch->len, error);
    g_string_truncate(batch, 0);
    return sent;
}

static bool is_hole(const Block *block)
{
    const char *data = block->data;
    return !block->size ||
           (block->size >= 4 * KIB && !data[0] && memcmp(data, data + 1, block->size - 1) == 0);
}

static bool send_contents(Import *import, Block block)
{
    while (block.data) {
        FileChunk chunk = { (uint64_t)block.offset, block.size };
        if (!is_hole(&block)) {
            g_string_append_len(import->batch, (const char *)&chunk, sizeof chunk);
            g_string_append_len(import->batch, block.data, (gssize)block.size);
        }
        if (!send_batch(import, BATCH_BYTES, &import->failure) || !read_block(import, &block))
            return false;
    }
    g_string_append_len(import->batch, (const char *)&(FileChunk){ 0, 0 }, sizeof(FileChunk));
    return true;
}

static bool take_manifest(Import *import, uint64_t size)
{
    if (size > MANIFEST_MAX_BYTES)
        return fail(&import->failure, ERROR_TOO_LARGE, MANIFEST_NAME " is larger than 8 MiB");

    g_autofree char *text = g_malloc0(size + 1);
    if (archive_read_data(import->tar, text, size) < 0)
        return fail_tar(import);
    json_decref(import->manifest);
    import->manifest = manifest_parse(text, size);
    return true;
}

static bool is_unwanted(const char *path, const Block *start)
{
    for (const char *const *identity = identity_paths; *identity; identity++)
        if (g_str_equal(path, *identity + 1))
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

    Block start = { NULL, 0, 0 };
    if (S_ISREG(mode) && !read_block(import, &start))
        return false;
    if (is_unwanted(entry.name, &start) || !(S_ISREG(mode) || S_ISDIR(mode) || *entry.target))
        return true;

    entry_append(import->batch, entry.header, entry.name, entry.target);
    return (!S_ISREG(mode) || send_contents(import, start)) &&
           send_batch(import, BATCH_BYTES, &import->failure);
}

static bool take_entries(Import *import)
{
    archive_read_support_format_tar(import->tar);
    if (archive_read_open(import->tar, import, NULL, read_tar, NULL) != ARCHIVE_OK)
        return fail_tar(import);

    for (;;) {
        /* It warns of each pax name that is not ASCII, and then gives us its bytes, as we want. */
        struct archive_entry *header;
        int result = archive_read_next_header(import->tar, &header);
        if (result == ARCHIVE_EOF)
            return true;
        if (result != ARCHIVE_OK && result != ARCHIVE_WARN)
            return fail_tar(import);
        if (!take_entry(import, header))
            return false;
    }
}

static gpointer run(gpointer data)
{
    Import *import = data;

    /* The checksum comes behind the tar's own end. */
    const void *rest;
    if (take_entries(import))
        while (read_tar(import->tar, import, &rest) > 0)
            continue;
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

static bool send_deletions(Import *import, GError **error)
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
        if (!send_batch(import, BATCH_BYTES, error))
            return false;
    }
    return true;
}

bool import_commit(Import *import, bool deletes, GError **error)
{
    if (deletes && !send_deletions(import, error))
        return false;

    /* Another system's idea of /tmp or /root must not replace the sandbox's. */
    FileEntry commit = { .kind = ENTRY_COMMIT,
                         .mode = manifest_is_ours(import->manifest) ? COMMIT_SETS_DIRECTORIES : 0 };
    const char *directory = manifest_directory(import->manifest);
    entry_append(import->batch, commit, directory ? directory : "", "");
    return send_batch(import, 0, error);
}
