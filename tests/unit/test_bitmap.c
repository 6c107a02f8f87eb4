#include "daemon/util/bitmap.h"
#include "tests/unit/support/harness.h"

#define MAX_BITS 300

typedef struct {
    uint64_t bits;
    uint64_t words[(MAX_BITS + 63) / 64];
    bool model[MAX_BITS];
} Sample;

/* Bits past the end are set too, since no function may count on them. */
static Sample random_sample(uint64_t bits)
{
    Sample sample = { .bits = bits };
    for (int i = 0; i < 6; i++) {
        uint64_t first = random_below(MAX_BITS);
        uint64_t count = random_below(MAX_BITS - first + 1);
        bool value = random_below(2);
        bitmap_fill(sample.words, first, count, value);
        memset(sample.model + first, value, count);
    }
    return sample;
}

static void for_each_size(void (*check)(Sample sample))
{
    for (uint64_t bits = 0; bits <= MAX_BITS; bits++)
        check(random_sample(bits));
}

static void check_bits(Sample sample)
{
    for (uint64_t i = 0; i < sample.bits; i++)
        g_assert_cmpint(bitmap_has(sample.words, i), ==, sample.model[i]);
}

static void fill_changes_just_its_range(void)
{
    for_each_size(check_bits);
}

static void check_count(Sample sample)
{
    uint64_t count = 0;
    for (uint64_t i = 0; i < sample.bits; i++)
        count += sample.model[i];
    g_assert_cmpuint(bitmap_count(sample.words, sample.bits), ==, count);
}

static void count_stops_at_the_end(void)
{
    for_each_size(check_count);
}

static void check_runs(Sample sample)
{
    bool value = random_below(2);
    bool visited[MAX_BITS] = { false };
    FOR_EACH_RUN (first, end, sample.words, sample.bits, value) {
        g_assert_true(first < end && end <= sample.bits && (!first || !visited[first - 1]));
        memset(visited + first, true, end - first);
    }
    for (uint64_t i = 0; i < sample.bits; i++)
        g_assert_cmpint(visited[i], ==, sample.model[i] == value);
}

static void runs_are_whole_and_exact(void)
{
    for_each_size(check_runs);
}

static void check_merge(Sample sample)
{
    Sample other = random_sample(sample.bits);
    bitmap_merge(sample.words, other.words, sample.bits);
    for (uint64_t i = 0; i < sample.bits; i++)
        sample.model[i] |= other.model[i];
    check_bits(sample);
}

static void merge_is_a_union(void)
{
    for_each_size(check_merge);
}

RUN_TESTS(TEST(fill_changes_just_its_range), TEST(count_stops_at_the_end),
          TEST(runs_are_whole_and_exact), TEST(merge_is_a_union))
