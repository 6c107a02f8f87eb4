#include "daemon/archive/entries.h"

const char *const identity_paths[] = { "/etc/hostname", "/etc/machine-id",
                                       "/var/lib/dbus/machine-id", NULL };

bool entry_read_bytes(const Source *guest, void *data, size_t size, GError **error)
{
    for (gssize count; size; data = (char *)data + count, size -= (size_t)count)
        if ((count = guest->read(guest->context, data, size, error)) <= 0)
            return count == 0 && fail(error, ERROR_NODE, "the guest's answer ends early");
    return true;
}

static bool read_text(const Source *guest, char *text, size_t size, GError **error)
{
    if (size >= PATH_MAX)
        return fail(error, ERROR_NODE, "the guest sent a name that is too long");
    text[size] = '\0';
    return entry_read_bytes(guest, text, size, error) &&
           (strlen(text) == size || fail(error, ERROR_NODE, "the guest sent a name with a NUL"));
}

bool entry_read(const Source *guest, Entry *entry, GError **error)
{
    FileEntry *header = &entry->header;
    *header = (FileEntry){ 0 };
    gssize begun = guest->read(guest->context, header, sizeof *header, error);
    if (begun <= 0)
        return begun == 0;

    return entry_read_bytes(guest, (char *)header + begun, sizeof *header - (size_t)begun, error) &&
           read_text(guest, entry->name, header->name_size, error) &&
           read_text(guest, entry->target, header->target_size, error) &&
           (header->name_size || fail(error, ERROR_NODE, "the guest sent an empty name"));
}

void entry_append(GString *output, FileEntry header, const char *name, const char *target)
{
    header.name_size = (uint32_t)strlen(name);
    header.target_size = (uint32_t)strlen(target);
    g_string_append_len(output, (const char *)&header, sizeof header);
    g_string_append(output, name);
    g_string_append(output, target);
}

void entry_append_chunk(GString *output, FileChunk chunk, const void *data)
{
    g_string_append_len(output, (const char *)&chunk, sizeof chunk);
    g_string_append_len(output, data, (gssize)chunk.size);
}

bool entry_send(const Sink *guest, GString *batch, size_t least, GError **error)
{
    if (batch->len < least)
        return true;
    bool sent = guest->write(guest->context, batch->str, batch->len, error);
    g_string_truncate(batch, 0);
    return sent;
}

bool entry_clean_path(const char *path, char clean[PATH_MAX], GError **error)
{
    if (strlen(path) >= PATH_MAX)
        return fail(error, ERROR_TOO_LARGE, "the path '%.100s...' is longer than %d bytes", path,
                    PATH_MAX - 1);

    char *end = clean;
    for (const char *part = path; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == 2 && part[0] == '.' && part[1] == '.')
            return fail(error, ERROR_INVALID_REQUEST, "the path '%.200s' has '..' in it", path);
        if (length > 1 || (length == 1 && *part != '.')) {
            if (end != clean)
                *end++ = '/';
            end = mempcpy(end, part, length);
        }
        part += length;
    }
    *end = '\0';
    return true;
}
