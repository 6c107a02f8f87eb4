/* The guest chooses every name, type and link here, and may give one name twice. So each step takes
 * one checked name in a directory that is already open, and never follows a link. */
#include "cli/copy.h"
#include "cli/draft.h"
#include "daemon/util/files.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Without set-user-ID and its kin, which would lend the guest's programs our user. */
static bool set_mode(int fd, const json_t *entry, const Place *place, GError **error)
{
    mode_t mode = (mode_t)g_ascii_strtoull(record_text(entry, "mode"), NULL, 8) & ACCESSPERMS;
    return fchmod(fd, mode) == 0 || fail_errno(error, "cannot set the mode of %s", place->shown);
}

static bool write_draft(const Guest *guest, const char *source, const json_t *entry,
                        const Place *place, GError **error)
{
    auto_fd int fd = draft_file(place, error);
    if (fd < 0)
        return false;

    json_auto_t *reply = guest_send(guest, (Request){ .path = "?", .file = &fd }, source, error);
    if (!reply)
        g_prefix_error(error, "cannot copy %s: ", source);
    return reply && set_mode(fd, entry, place, error);
}

static bool link_draft(const json_t *entry, const Place *place, GError **error)
{
    g_autofree char *target = record_bytes(entry, "target", NULL);
    return draft_link(place, target, error);
}

static char *checked_name(const json_t *entry, const char *source, GError **error)
{
    gsize size;
    g_autofree char *name = record_bytes(entry, "name", &size);
    if (size && strcspn(name, "/") == size && !g_str_equal(name, ".") && !g_str_equal(name, ".."))
        return g_steal_pointer(&name);

    fail(error, ERROR_NODE, "the sandbox lists '%s' in %s, which no file can be called", name,
         source);
    return NULL;
}

static bool fetch(const Guest *guest, const char *source, const json_t *entry, const Place *place,
                  GError **error);

/* One that is already there keeps its mode. A new one gets its own last, as it may be read-only. */
static bool fetch_directory(const Guest *guest, const char *source, const json_t *entry,
                            const Place *place, GError **error)
{
    json_auto_t *listing = guest_send(guest, (Request){ .path = "/list?" }, source, error);
    if (!listing)
        return false;

    bool is_new = mkdirat(place->directory, place->name, 0700) == 0;
    if (!is_new && errno != EEXIST)
        return fail_errno(error, "cannot create %s", place->shown);
    auto_fd int directory =
        openat(place->directory, place->name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    if (directory < 0)
        return fail_errno(error, "cannot copy into %s", place->shown);

    size_t i;
    const json_t *inner;
    json_array_foreach (json_object_get(listing, "entries"), i, inner) {
        g_autofree char *name = checked_name(inner, source, error);
        g_autofree char *path = g_build_filename(source, name, NULL);
        g_autofree char *shown = g_build_filename(place->shown, name, NULL);
        if (!name || !fetch(guest, path, inner, &(Place){ directory, name, shown }, error))
            return false;
    }
    return !is_new || set_mode(directory, entry, place, error);
}

static bool fetch(const Guest *guest, const char *source, const json_t *entry, const Place *place,
                  GError **error)
{
    if (entry_is(entry, "directory"))
        return fetch_directory(guest, source, entry, place, error);
    if (entry_is(entry, "file"))
        return draft_end(place, write_draft(guest, source, entry, place, error), error);
    if (entry_is(entry, "symlink"))
        return draft_end(place, link_draft(entry, place, error), error);
    copy_note_skipped(source);
    return true;
}

static bool fetch_source(const Guest *guest, const char *source, const char *parent,
                         const char *name, GError **error)
{
    auto_fd int directory = file_open(parent, O_PATH | O_DIRECTORY, error);
    json_auto_t *entry = directory < 0 ? NULL : guest_stat(guest, source, error);
    if (!entry)
        return false;

    /* A link here would be followed by the next copy to the same destination. */
    if (!entry_is(entry, "file") && !entry_is(entry, "directory"))
        return fail(error, ERROR_INVALID_REQUEST, "%s is not a file or a directory", source);
    g_autofree char *shown = g_build_filename(parent, g_str_equal(name, ".") ? NULL : name, NULL);
    return fetch(guest, source, entry, &(Place){ directory, name, shown }, error);
}

bool copy_out(const Guest *guest, char *const *sources, const char *destination, GError **error)
{
    bool goes_inside = sources[1] || g_str_has_suffix(destination, "/") ||
                       g_file_test(destination, G_FILE_TEST_IS_DIR);
    g_autofree char *parent = goes_inside ? g_strdup(destination) : g_path_get_dirname(destination);
    for (; *sources; sources++) {
        g_autofree char *name = copy_name(goes_inside ? *sources : destination);
        if (!fetch_source(guest, *sources, parent, name, error))
            return false;
    }
    return true;
}
