#include "tests/unit/support/harness.h"

#include "daemon/util/files.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

_Thread_local GError *no_error;
bool (*on_sync)(int fd);

static void run_in_empty_directory(gconstpointer test)
{
    g_autofree char *origin = g_get_current_dir();
    g_autofree char *directory = MUST(g_dir_make_tmp("cairn-unit-XXXXXX", &no_error));
    MUST(chdir(directory) == 0);
    ((const Test *)test)->run();
    on_sync = NULL;
    MUST(chdir(origin) == 0);
    tree_remove(directory);
}

int run_tests(int argc, char **argv, const Test *tests, size_t count)
{
    g_test_init(&argc, &argv, NULL);
    signal(SIGXFSZ, SIG_IGN);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *path = g_strconcat("/", tests[i].name, NULL);
        g_test_add_data_func(path, &tests[i], run_in_empty_directory);
    }
    return g_test_run();
}

void assert_failure(GError **error, const char *text)
{
    if (!*error || !strstr((*error)->message, text))
        g_error("expected a failure with '%s', not: %s", text, *error ? (*error)->message : "none");
    g_clear_error(error);
}

uint64_t random_below(uint64_t limit)
{
    uint64_t high = (uint32_t)g_test_rand_int();
    return (high << 32 | (uint32_t)g_test_rand_int()) % limit;
}

bool refuse_sync(int fd)
{
    return false;
}

int fsync(int fd)
{
    if (!on_sync || on_sync(fd))
        return 0;
    errno = EIO;
    return -1;
}

int fdatasync(int fildes)
{
    return fsync(fildes);
}

void limit_file_size(uint64_t bytes)
{
    MUST(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ bytes, RLIM_INFINITY }) == 0);
}

uint64_t file_size(const char *path)
{
    struct stat status;
    MUST(stat(path, &status) == 0);
    return (uint64_t)status.st_size;
}

uint64_t file_space(const char *path)
{
    auto_fd int fd = file_open(path, O_RDONLY, &no_error);
    g_assert_no_error(no_error);
    uint64_t bytes = 0;
    for (off_t start, end = 0; (start = lseek(fd, end, SEEK_DATA)) >= 0;) {
        end = lseek(fd, start, SEEK_HOLE);
        bytes += (uint64_t)(end - start);
    }
    return bytes;
}

void copy_file(const char *from, const char *to)
{
    g_autoptr(GBytes) bytes = MUST(file_map(from, &no_error));
    MUST(file_replace(to, g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), 0600, &no_error));
}

void copy_expected(const char *name, const char *to)
{
    g_autofree char *from = g_test_build_filename(G_TEST_DIST, "expected", name, NULL);
    copy_file(from, to);
}

void flip_bit(const char *path, uint64_t offset, int bit)
{
    uint8_t byte;
    auto_fd int fd = file_open(path, O_RDWR, &no_error);
    MUST(io_read_at(fd, &byte, 1, offset));
    byte ^= 1 << bit;
    MUST(io_write_at(fd, &byte, 1, offset));
}
