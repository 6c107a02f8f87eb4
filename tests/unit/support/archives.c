#include "tests/unit/support/archives.h"

#include "daemon/archive/export.h"
#include "daemon/archive/import.h"
#include "daemon/archive/manifest.h"

#include <inttypes.h>
#include <sys/stat.h>

static void add_chunk(GString *tree, uint64_t offset, const char *data, size_t size)
{
    g_string_append_len(tree, (const char *)&(FileChunk){ offset, size }, sizeof(FileChunk));
    g_string_append_len(tree, data, (gssize)size);
}

void tree_add(GString *tree, uint32_t mode, const char *name, const char *text)
{
    size_t size = S_ISREG(mode) ? strlen(text) : 0;
    entry_append(tree, (FileEntry){ .mode = mode, .size = size }, name, S_ISLNK(mode) ? text : "");
    if (size)
        add_chunk(tree, 0, text, size);
    if (S_ISREG(mode))
        add_chunk(tree, 0, "", 0);
}

static char *random_text(size_t size)
{
    const char letters[] = "ab .-\n\\\xc3\xa9\xff";
    char *text = g_malloc0(size + 1);
    for (size_t i = 0; i < size; i++)
        text[i] = letters[random_below(sizeof letters - 1)];
    return text;
}

static void add_random_contents(GString *tree, uint64_t size)
{
    for (uint64_t end = 0; end < size && random_below(4);) {
        uint64_t offset = end + random_below(2) * random_below(size - end);
        end = offset + 1 + random_below(size - offset);
        g_autofree char *data = random_text(end - offset);
        add_chunk(tree, offset, data, end - offset);
    }
    add_chunk(tree, 0, "", 0);
}

static void add_random_children(GString *tree, const char *parent, int depth, size_t max_file_bytes)
{
    const uint32_t types[] = { S_IFREG, S_IFREG, S_IFLNK, S_IFDIR };
    for (uint64_t i = 0, count = 1 + random_below(4); i < count; i++) {
        uint32_t type = types[random_below(G_N_ELEMENTS(types))];
        g_autofree char *tail = random_text(random_below(random_below(3) ? 5 : 200));
        g_autofree char *name = g_strdup_printf("%s%d%s", parent, (int)i, tail);
        g_autofree char *target = random_text(type == S_IFLNK ? 1 + random_below(200) : 0);
        FileEntry entry = { .size = type == S_IFREG ? random_below(max_file_bytes) : 0,
                            .modified = (int64_t)random_below(UINT64_C(1) << 33),
                            .mode = type | (uint32_t)random_below(ALLPERMS + 1),
                            .uid = (uint32_t)random_below(UINT32_MAX),
                            .gid = (uint32_t)random_below(1000) };
        entry_append(tree, entry, name, target);

        g_autofree char *prefix = g_strconcat(name, "/", NULL);
        if (type == S_IFREG)
            add_random_contents(tree, entry.size);
        if (type == S_IFDIR && depth)
            add_random_children(tree, prefix, depth - 1, max_file_bytes);
    }
}

GString *random_tree(size_t max_file_bytes)
{
    GString *tree = g_string_new(NULL);
    add_random_children(tree, "", 3, max_file_bytes);
    return tree;
}

typedef struct {
    const char *data;
    size_t size;
} Unread;

static gssize read_some(void *context, void *data, size_t size, GError **error)
{
    Unread *unread = context;
    size = random_below(8) ? size : 1 + random_below(size);
    size = MIN(size, unread->size);
    memcpy(data, unread->data, size);
    *unread = (Unread){ unread->data + size, unread->size - size };
    return (gssize)size;
}

static Source source_of(const GString *bytes)
{
    Unread unread = { bytes->str, bytes->len };
    return (Source){ g_memdup2(&unread, sizeof unread), read_some, g_free };
}

static char *digest_contents(const Source *source, uint64_t size)
{
    g_assert_cmpuint(size, <=, DISK_BYTES);
    g_autofree guchar *contents = g_malloc0(size + 1);
    uint64_t end = 0;
    for (FileChunk chunk;
         MUST(entry_read_bytes(source, &chunk, sizeof chunk, &no_error)) && chunk.size;) {
        g_assert_true(chunk.offset >= end && chunk.offset < size);
        g_assert_cmpuint(chunk.size, <=, size - chunk.offset);
        MUST(entry_read_bytes(source, contents + chunk.offset, chunk.size, &no_error));
        end = chunk.offset + chunk.size;
    }
    return g_compute_checksum_for_data(G_CHECKSUM_MD5, contents, size);
}

static void assert_stays_inside(const char *path)
{
    g_autofree char *enclosed = g_strconcat("/", path, "/", NULL);
    g_assert_false(strstr(enclosed, "//") || strstr(enclosed, "/../"));
}

char *describe_tree(const GString *tree)
{
    Source source = source_of(tree);
    GString *text = g_string_new(NULL);

    for (Entry entry; ((Unread *)source.context)->size;) {
        MUST(entry_read(&source, &entry, &no_error));
        const FileEntry *header = &entry.header;
        assert_stays_inside(entry.name);
        if (header->kind == ENTRY_HARD_LINK)
            assert_stays_inside(entry.target);
        else
            g_assert_true(S_ISREG(header->mode) || S_ISDIR(header->mode) || S_ISLNK(header->mode));

        g_autofree char *digest =
            S_ISREG(header->mode) ? digest_contents(&source, header->size) : NULL;
        g_string_append_printf(text, "%s %o %u:%u %" PRId64 " %s\n", entry.name, header->mode,
                               header->uid, header->gid, header->modified,
                               digest ? digest : entry.target);
    }
    source.free(source.context);
    return g_string_free(text, FALSE);
}

GString *export_all(const GString *tree, json_t *manifest, size_t max_bytes, GError **error)
{
    Source archive;
    if (!archive_export(source_of(tree), manifest, &archive, error))
        return NULL;

    g_autoptr(GString) output = g_string_new(NULL);
    char block[4096];
    gssize size = 0;
    while (output->len < max_bytes &&
           (size = archive.read(archive.context, block, sizeof block, error)) > 0)
        g_string_append_len(output, block, size);
    archive.free(archive.context);
    return size < 0 ? NULL : g_steal_pointer(&output);
}

static bool append(void *tree, const void *data, size_t size, GError **error)
{
    return g_string_append_len(tree, data, (gssize)size);
}

char *import_all(const GString *archive, json_t **manifest, GError **error)
{
    g_autoptr(GString) tree = g_string_new(NULL);
    g_autoptr(Import) import = MUST(import_new((Sink){ tree, append }, DISK_BYTES, &no_error));
    for (size_t at = 0, size; at < archive->len; at += size) {
        size = 1 + random_below(archive->len - at);
        if (!import_write(import, archive->str + at, size, error))
            return NULL;
    }

    json_t *found;
    if (!import_finish(import, &found, error) || !import_commit(import, error))
        return NULL;
    if (manifest)
        *manifest = json_incref(found);

    const char *directory = manifest_directory(found);
    g_string_truncate(tree, tree->len - sizeof(FileEntry) - (directory ? strlen(directory) : 0));
    return describe_tree(tree);
}

void mutate(GString *bytes)
{
    const char marks[] = "\0\0\1\x7f\x80\xff/..017 \n=xgLKS";
    for (uint64_t count = 1 + random_below(4); count && bytes->len; count--) {
        size_t at = random_below(bytes->len);
        size_t from = random_below(bytes->len);
        uint64_t way = random_below(16);
        if (way == 0)
            g_string_truncate(bytes, at);
        else if (way < 3)
            memmove(bytes->str + at, bytes->str + from,
                    random_below(bytes->len - MAX(at, from)) % 600);
        else if (way < 9)
            bytes->str[at] = marks[random_below(sizeof marks - 1)];
        else
            bytes->str[at] ^= (char)(1 << random_below(8));
    }
}
