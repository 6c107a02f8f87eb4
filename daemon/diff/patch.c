#include "daemon/diff/patch.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

/* Some pairs of files take diff far longer than their size suggests. */
#define MAX_CPU_SECONDS 5

/* The exit code of diff for files that differ. */
#define DIFF_DIFFERENT 1

static uint64_t largest_size(const Change *change)
{
    uint64_t largest = 0;
    for (Side side = 0; side < SIDE_COUNT; side++)
        if (S_ISREG(change->sides[side].entry.mode))
            largest = MAX(largest, change->sides[side].entry.size);
    return largest;
}

bool patch_needs_contents(const Change *change)
{
    return largest_size(change) && largest_size(change) <= MAX_PATCHED_FILE_BYTES;
}

/* As git and patch(1) read it: in C's quotes, unless it is plain. */
static char *label(const Change *change, Side side)
{
    if (!S_ISREG(change->sides[side].entry.mode))
        return g_strdup("/dev/null");
    g_autofree char *escaped = g_strescape(change->path, NULL);
    const char *quote = g_str_equal(escaped, change->path) && !strchr(escaped, ' ') ? "" : "\"";
    return g_strconcat(quote, side == SIDE_BEFORE ? "a" : "b", escaped, quote, NULL);
}

static int file_holding(GBytes *contents)
{
    auto_fd int fd = memfd_create("patch", MFD_CLOEXEC);
    return io_write_at(fd, g_bytes_get_data(contents, NULL), g_bytes_get_size(contents), 0)
               ? g_steal_fd(&fd)
               : -1;
}

static bool run_diff(const Change *change, const int files[SIDE_COUNT], int output, int *status,
                     GError **error)
{
    g_autofree char *before = label(change, SIDE_BEFORE);
    g_autofree char *after = label(change, SIDE_AFTER);
    const char *arguments[] = { "diff", "--unified", "--label",   before, "--label",
                                after,  "/dev/fd/3", "/dev/fd/4", NULL };
    GPid pid;
    if (!g_spawn_async_with_pipes_and_fds(NULL, arguments, (const char *[]){ "LC_ALL=C", NULL },
                                          G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, NULL,
                                          NULL, -1, output, -1, files, (int[]){ 3, 4 }, SIDE_COUNT,
                                          &pid, NULL, NULL, NULL, error))
        return false;
    prlimit(pid, RLIMIT_CPU, &(struct rlimit){ MAX_CPU_SECONDS, MAX_CPU_SECONDS }, NULL);
    return waitpid(pid, status, 0) == pid || fail_errno(error, "cannot wait for diff");
}

static bool diff_texts(const Change *change, GBytes *before, GBytes *after, Patch *patch,
                       GError **error)
{
    auto_fd int old = file_holding(before);
    auto_fd int new = file_holding(after);
    auto_fd int output = memfd_create("patch", MFD_CLOEXEC);
    int status;
    if (old < 0 || new < 0 || output < 0)
        return fail_errno(error, "cannot make room for a patch");
    if (!run_diff(change, (int[]){ old, new }, output, &status, error))
        return false;
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL) {
        patch->kind = PATCH_TOO_LARGE;
        return true;
    }

    size_t size = (size_t)lseek(output, 0, SEEK_END);
    g_autofree char *text = g_malloc0(size + 1);
    if (WEXITSTATUS(status) != DIFF_DIFFERENT || !io_read_at(output, text, size, 0))
        return fail(error, ERROR_INTERNAL, "diff failed (see the log)");
    *patch = (Patch){ PATCH_MADE, g_steal_pointer(&text) };
    return true;
}

static GBytes *fetch(const Inspector *inspectors, const Change *change, Side side, GError **error)
{
    const FileEntry *file = &change->sides[side].entry;
    return S_ISREG(file->mode) && file->size ? inspector_fetch(&inspectors[side], file, error)
                                             : g_bytes_new_static("", 0);
}

/* NUL counts as invalid too. */
static bool is_text(GBytes *contents)
{
    return g_utf8_validate_len(g_bytes_get_data(contents, NULL), g_bytes_get_size(contents), NULL);
}

bool patch_make(const Inspector inspectors[SIDE_COUNT], const Change *change, Patch *patch,
                GError **error)
{
    *patch = (Patch){ PATCH_NONE, NULL };
    if (!patch_needs_contents(change)) {
        patch->kind = largest_size(change) ? PATCH_TOO_LARGE : PATCH_NONE;
        return true;
    }

    g_autoptr(GBytes) before = fetch(inspectors, change, SIDE_BEFORE, error);
    g_autoptr(GBytes) after = before ? fetch(inspectors, change, SIDE_AFTER, error) : NULL;
    if (!after || g_bytes_equal(before, after))
        return after != NULL;
    if (is_text(before) && is_text(after))
        return diff_texts(change, before, after, patch, error);
    patch->kind = PATCH_BINARY;
    return true;
}
