/* Sets of page numbers, as arrays of 64-bit words. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

static inline size_t bitmap_bytes(uint64_t bits)
{
    return (bits + 63) / 64 * sizeof(uint64_t);
}

static inline bool bitmap_has(const uint64_t *bitmap, uint64_t bit)
{
    return bitmap[bit / 64] >> (bit % 64) & 1;
}

static inline void bitmap_fill(uint64_t *bitmap, uint64_t first, uint64_t count, bool value)
{
    while (count) {
        uint64_t shift = first % 64;
        uint64_t width = count < 64 - shift ? count : 64 - shift;
        uint64_t mask = UINT64_MAX >> (64 - width) << shift;
        bitmap[first / 64] = value ? bitmap[first / 64] | mask : bitmap[first / 64] & ~mask;
        first += width;
        count -= width;
    }
}

static inline void bitmap_merge(uint64_t *bitmap, const uint64_t *other, uint64_t bits)
{
    for (size_t i = 0; i < (bits + 63) / 64; i++)
        bitmap[i] |= other[i];
}

/* The first bit at or after `from` that has `value`, or `bits` if there is none. */
static inline uint64_t bitmap_find(const uint64_t *bitmap, uint64_t bits, uint64_t from, bool value)
{
    for (; from < bits; from = (from | 63) + 1) {
        uint64_t word = (value ? bitmap[from / 64] : ~bitmap[from / 64]) >> (from % 64);
        if (word) {
            from += (uint64_t)__builtin_ctzll(word);
            break;
        }
    }
    return from < bits ? from : bits;
}

/* Visits each run [first, end) of bits that have `value`. */
#define FOR_EACH_RUN(first, end, bitmap, bits, value) \
    for (uint64_t first, end = 0; ((first) = bitmap_find(bitmap, bits, end, value)) < (bits) && \
                                  ((end) = bitmap_find(bitmap, bits, first, !(value)));)

static inline uint64_t bitmap_count(const uint64_t *bitmap, uint64_t bits)
{
    uint64_t count = 0;
    for (size_t i = 0; i < (bits + 63) / 64; i++)
        if (bitmap[i])
            count += (uint64_t)__builtin_popcountll(
                bits - i * 64 < 64 ? bitmap[i] & ~(UINT64_MAX << bits % 64) : bitmap[i]);
    return count;
}
