#include "daemon/diff/inspector.h"

#include "daemon/util/io.h"

#include <sys/stat.h>

#define MAX_PROCESSES 32768
#define PIECE_BYTES (128 * KIB)

bool fail_nonsense(GError **error)
{
    return fail(error, ERROR_NODE, "the guest's account of its files makes no sense");
}

gint process_compare(gconstpointer a, gconstpointer b)
{
    const Process *left = *(Process *const *)a;
    const Process *right = *(Process *const *)b;
    if (left->pid != right->pid)
        return left->pid < right->pid ? -1 : 1;
    return (left->start_time > right->start_time) - (left->start_time < right->start_time);
}

static bool read_processes(const Source *answers, GPtrArray *processes, GError **error)
{
    for (ProcessEntry entry; entry_read_bytes(answers, &entry, sizeof entry, error);) {
        if (!entry.pid)
            return true;
        if (entry.command_size > MAX_COMMAND_LINE)
            return fail_nonsense(error);
        if (processes->len == MAX_PROCESSES)
            return fail(error, ERROR_TOO_LARGE, "the guest has over %d processes", MAX_PROCESSES);

        Process *process = g_malloc0(sizeof *process + entry.command_size + 1);
        g_ptr_array_add(processes, process);
        process->pid = entry.pid;
        process->start_time = entry.start_time;
        if (!entry_read_bytes(answers, process->command, entry.command_size, error))
            break;
    }
    return false;
}

bool inspector_greet(const Inspector *inspector, GPtrArray **processes, bool *was_frozen,
                     GError **error)
{
    char frozen;
    *processes = g_ptr_array_new_with_free_func(g_free);
    if (!read_processes(&inspector->answers, *processes, error) ||
        !entry_read_bytes(&inspector->answers, &frozen, 1, error))
        return false;
    g_ptr_array_sort(*processes, process_compare);
    *was_frozen = frozen;
    return true;
}

void inspector_ask(GString *batch, Request request, const void *body)
{
    g_string_append_len(batch, (const char *)&request, sizeof request);
    g_string_append_len(batch, body, (gssize)request.body_size);
}

bool inspector_send(const Inspector *inspector, GString *batch, GError **error)
{
    inspector_ask(batch, (Request){ .kind = REQUEST_FLUSH }, NULL);
    return inspector->requests.write(inspector->requests.context, batch->str, batch->len, error);
}

static bool send_one(const Inspector *inspector, Request request, const void *body, GError **error)
{
    g_autoptr(GString) batch = g_string_new(NULL);
    inspector_ask(batch, request, body);
    return inspector_send(inspector, batch, error);
}

bool inspector_read_version(const Inspector *inspector, char name[PATH_MAX], Version *version,
                            GError **error)
{
    Entry entry;
    *name = '\0';
    *version = (Version){ .target = NULL };
    if (!entry_read(&inspector->answers, &entry, error))
        return false;
    if (entry.header.kind == ENTRY_COMMIT)
        return true;
    if (entry.header.kind != ENTRY_PRESENT || !(entry.header.mode & S_IFMT))
        return fail_nonsense(error);
    if (!entry_read_bytes(&inspector->answers, &version->traits, sizeof version->traits, error))
        return false;

    g_strlcpy(name, entry.name, PATH_MAX);
    version->entry = entry.header;
    version->target = S_ISLNK(entry.header.mode) ? g_strdup(entry.target) : NULL;
    return true;
}

/* For a listing of one entry or none. */
static bool ask_about_path(const Inspector *inspector, RequestKind kind, const char *path,
                           char name[PATH_MAX], Version *version, GError **error)
{
    Entry end;
    return send_one(inspector, (Request){ .kind = kind, .body_size = strlen(path) }, path, error) &&
           inspector_read_version(inspector, name, version, error) &&
           (!*name || (entry_read(&inspector->answers, &end, error) &&
                       (end.header.kind == ENTRY_COMMIT || fail_nonsense(error))));
}

char *inspector_resolve(const Inspector *inspector, const char *path, GError **error)
{
    char resolved[PATH_MAX];
    Version version = { .target = NULL };
    bool answered = ask_about_path(inspector, REQUEST_RESOLVE, path, resolved, &version, error);
    g_free(version.target);
    if (answered && !*resolved)
        fail(error, ERROR_INVALID_REQUEST,
             "path '%s' is not on the sandbox's disk, but on a filesystem mounted over it", path);
    return answered && *resolved ? g_canonicalize_filename(resolved, "/") : NULL;
}

bool inspector_find(const Inspector *inspector, const char *path, Version *version, GError **error)
{
    char name[PATH_MAX];
    return ask_about_path(inspector, REQUEST_FIND, path, name, version, error);
}

bool inspector_read_contents(const Inspector *inspector, uint64_t size, PieceConsumer consume,
                             void *context, GError **error)
{
    g_autofree char *data = g_malloc(MIN(size, PIECE_BYTES));
    uint64_t at = 0;

    for (FileChunk chunk; entry_read_bytes(&inspector->answers, &chunk, sizeof chunk, error);) {
        if (!chunk.size)
            return true;
        if (chunk.offset < at || chunk.offset > size || chunk.size > size - chunk.offset)
            return fail_nonsense(error);

        uint64_t end = chunk.offset + chunk.size;
        for (at = chunk.offset; at < end;) {
            FileChunk piece = { at, MIN(end - at, PIECE_BYTES) };
            if (!entry_read_bytes(&inspector->answers, data, piece.size, error) ||
                !consume(context, piece, data, error))
                return false;
            at += piece.size;
        }
    }
    return false;
}

static bool place_piece(void *contents, FileChunk piece, const char *data, GError **error)
{
    memcpy((char *)contents + piece.offset, data, piece.size);
    return true;
}

GBytes *inspector_fetch(const Inspector *inspector, const FileEntry *file, GError **error)
{
    g_autofree char *contents = g_malloc0(file->size);
    Request request = { .kind = REQUEST_READ, .argument = file->inode };
    return send_one(inspector, request, NULL, error) &&
                   inspector_read_contents(inspector, file->size, place_piece, contents, error)
               ? g_bytes_new_take(g_steal_pointer(&contents), file->size)
               : NULL;
}

bool inspector_fetch_attributes(const Inspector *inspector, const Version *version, GString *output,
                                GError **error)
{
    size_t size = version->traits.attributes_size;
    if (size > MAX_ATTRIBUTES_BYTES)
        return fail_nonsense(error);

    Request request = { .kind = REQUEST_ATTRIBUTES, .argument = version->entry.inode };
    g_string_set_size(output, output->len + size);
    return send_one(inspector, request, NULL, error) &&
           entry_read_bytes(&inspector->answers, output->str + output->len - size, size, error);
}
