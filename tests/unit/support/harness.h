/* Runs each test in an empty working directory, with syncs that it can watch or fail. */
#pragma once

#include "daemon/util/error.h"

#include <stdint.h>

typedef struct {
    const char *name;
    void (*run)(void);
} Test;

#define TEST(function) ((Test){ #function, function })

/* Defines main(). */
#define RUN_TESTS(...) \
    int main(int argc, char **argv) \
    { \
        Test tests[] = { __VA_ARGS__ }; \
        return run_tests(argc, argv, tests, G_N_ELEMENTS(tests)); \
    }
int run_tests(int argc, char **argv, const Test *tests, size_t count);

/* For a call that must succeed: pass `&no_error`, and a failure shows its message. */
extern _Thread_local GError *no_error;
#define MUST(...) \
    ({ \
        __auto_type must_result = (__VA_ARGS__); \
        g_assert_no_error(no_error); \
        if (!must_result) \
            g_error("%s:%d: %s failed", __FILE__, __LINE__, #__VA_ARGS__); \
        must_result; \
    })

/* Checks that `*error` is set and mentions `text`, and clears it. */
void assert_failure(GError **error, const char *text);

/* Follows g_test's --seed. */
uint64_t random_below(uint64_t limit);

/* Stands in for fsync and fdatasync, which otherwise just succeed. Gives false to fail with EIO. */
extern bool (*on_sync)(int fd);
bool refuse_sync(int fd);

/* Writes beyond this offset fail, as on a full disk. RLIM_INFINITY lifts the limit. */
void limit_file_size(uint64_t bytes);

uint64_t file_size(const char *path);

/* The bytes of a file that are not holes. */
uint64_t file_space(const char *path);

void copy_file(const char *from, const char *to);

/* Copies a file from the folder `expected`. */
void copy_expected(const char *name, const char *to);

void flip_bit(const char *path, uint64_t offset, int bit);
