/* Runs inside test guests: writes files that can vouch for themselves, and watches the clock.
 *
 * A file under /dev/shm is a load on RAM, and any other is a load on the disk. Each page begins
 * with the stamp of the write that made it, from which the rest of the page follows. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#define PAGE_BYTES 4096
#define PAGE_WORDS (PAGE_BYTES / 8)
#define PAGES_PER_MIB 256
#define RUN_PAGES 16

static const char usage[] =
    "usage: load fill    FILE MIB SEED   make it, of incompressible pages\n"
    "       load change  FILE MIB SEED   rewrite that much, in runs of 64 KiB at random places\n"
    "       load scatter FILE MIB SEED   the same in single pages\n"
    "       load sample  FILE MIB SEED   read that much in single pages, past the cache\n"
    "       load churn   FILE SEED       rewrite pages until killed, syncing now and then\n"
    "       load check   FILE            verify every page, and print a digest of them all\n"
    "       load clock   FILE            keep in FILE the longest stall since `stall`\n"
    "       load stall   FILE            print that stall, in microseconds, and start anew\n";

typedef struct {
    int fd;
    uint64_t pages;
} File;

static void must(bool succeeded, const char *doing)
{
    if (!succeeded) {
        perror(doing);
        exit(EXIT_FAILURE);
    }
}

static uint64_t mix(uint64_t value)
{
    value = (value ^ value >> 31) * UINT64_C(0xd1342543de82ef95);
    return value ^ value >> 29;
}

static void make_page(uint64_t *page, uint64_t index, uint64_t stamp)
{
    uint64_t state = mix(mix(stamp + 1) + index);
    page[0] = stamp;
    for (size_t i = 1; i < PAGE_WORDS; i++)
        page[i] = mix(state += UINT64_C(0x9e3779b97f4a7c15));
}

static File open_file(const char *path, int flags)
{
    int fd = open(path, flags, 0644);
    must(fd >= 0, path);
    return (File){ fd, (uint64_t)lseek(fd, 0, SEEK_END) / PAGE_BYTES };
}

static void write_run(File file, uint64_t first, uint64_t count, uint64_t stamp)
{
    static uint64_t pages[RUN_PAGES][PAGE_WORDS];
    for (uint64_t i = 0; i < count; i++)
        make_page(pages[i], first + i, stamp);
    ssize_t size = (ssize_t)count * PAGE_BYTES;
    must(pwrite(file.fd, pages, size, (off_t)first * PAGE_BYTES) == size, "write");
}

static void fill(File file, uint64_t pages, uint64_t seed)
{
    for (uint64_t page = 0; page < pages; page += RUN_PAGES)
        write_run(file, page, RUN_PAGES, seed);
    must(fsync(file.fd) == 0, "fsync");
}

/* The stride is a prime, so no place comes twice before all have come once. */
static uint64_t nth_place(uint64_t n, uint64_t places, uint64_t seed)
{
    must(places > 0, "the file is empty");
    return (mix(seed + 1) % places + n * 1000003) % places;
}

static void sample(File file, uint64_t pages, uint64_t seed)
{
    static _Alignas(PAGE_BYTES) char page[PAGE_BYTES];
    for (uint64_t i = 0; i < pages; i++)
        must(pread(file.fd, page, PAGE_BYTES, (off_t)nth_place(i, file.pages, seed) * PAGE_BYTES) >
                 0,
             "read");
}

static void change(File file, uint64_t pages, uint64_t run, uint64_t seed)
{
    for (uint64_t i = 0; i < pages / run; i++)
        write_run(file, nth_place(i, file.pages / run, seed) * run, run, seed);
    must(fsync(file.fd) == 0, "fsync");
}

static _Noreturn void churn(File file, uint64_t seed)
{
    for (uint64_t round = seed << 32;; round++)
        change(file, PAGES_PER_MIB / 4, round % 2 ? 1 : RUN_PAGES, round);
}

static int check(File file)
{
    static uint64_t found[RUN_PAGES][PAGE_WORDS];
    uint64_t digest = 0;

    for (uint64_t page = 0; page < file.pages; page++) {
        if (page % RUN_PAGES == 0)
            must(pread(file.fd, found, sizeof found, (off_t)page * PAGE_BYTES) > 0, "read");
        const uint64_t *actual = found[page % RUN_PAGES];
        uint64_t expected[PAGE_WORDS];
        make_page(expected, page, actual[0]);
        if (memcmp(actual, expected, PAGE_BYTES) != 0) {
            fprintf(stderr, "page %" PRIu64 " is wrong\n", page);
            return EXIT_FAILURE;
        }
        digest = mix(digest + actual[0] + 1);
    }
    printf("%016" PRIx64 "\n", digest);
    return EXIT_SUCCESS;
}

static volatile int64_t *map_stall(const char *path)
{
    File file = open_file(path, O_RDWR | O_CREAT);
    must(ftruncate(file.fd, PAGE_BYTES) == 0, path);
    void *stall = mmap(NULL, PAGE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd, 0);
    must(stall != MAP_FAILED, path);
    return stall;
}

/* Only the wall clock sees a pause, and only once something has set it right afterwards. */
static int64_t now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static _Noreturn void watch_clock(volatile int64_t *stall)
{
    for (int64_t last = now_us();;) {
        usleep(1000);
        int64_t now = now_us();
        if (now - last > *stall)
            *stall = now - last;
        last = now;
    }
}

int main(int argc, char **argv)
{
    const char *action = argc > 2 ? argv[1] : "";
    uint64_t seed = strtoull(argv[argc - 1], NULL, 10);
    uint64_t pages = argc == 5 ? strtoull(argv[3], NULL, 10) * PAGES_PER_MIB : 0;

    if (pages && strcmp(action, "fill") == 0) {
        fill(open_file(argv[2], O_WRONLY | O_CREAT | O_TRUNC), pages, seed);
    } else if (pages && strcmp(action, "change") == 0) {
        change(open_file(argv[2], O_WRONLY), pages, RUN_PAGES, seed);
    } else if (pages && strcmp(action, "scatter") == 0) {
        change(open_file(argv[2], O_WRONLY), pages, 1, seed);
    } else if (pages && strcmp(action, "sample") == 0) {
        sample(open_file(argv[2], O_RDONLY | O_DIRECT), pages, seed);
    } else if (strcmp(action, "churn") == 0) {
        churn(open_file(argv[2], O_WRONLY), seed);
    } else if (strcmp(action, "check") == 0) {
        return check(open_file(argv[2], O_RDONLY));
    } else if (strcmp(action, "clock") == 0) {
        watch_clock(map_stall(argv[2]));
    } else if (strcmp(action, "stall") == 0) {
        printf("%" PRId64 "\n", __atomic_exchange_n(map_stall(argv[2]), 0, __ATOMIC_SEQ_CST));
    } else {
        fputs(usage, stderr);
        return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
