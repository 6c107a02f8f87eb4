/* What every fuzz target shares. Each runs in an empty working directory and a network of its
 * own, and has the unit tests' support code, whose random choices are the same for every input. */
#pragma once

#include "tests/unit/support/harness.h"

#include <stddef.h>

/* What is left of the fuzzer's bytes. */
typedef struct {
    const char *data;
    size_t size;
} Input;

/* A target defines both. */
void fuzz_set_up(void);
void fuzz_one(Input input);

/* These take from the front, and give zeros or nothing once it is used up. */
void input_take(Input *input, void *value, size_t size);
uint8_t input_byte(Input *input);
Input input_until(Input *input, const char *mark);

/* Up to the next "~~~~", as seeds.py joins them. */
Input input_section(Input *input);

GString *input_string(Input input);

/* A failure must come with an error that does not blame the daemon. Clears it. */
void check_outcome(bool succeeded, GError **error);

/* The linker sends the daemon's calls of `name` to pretend_name, if meson.build lists it. */
#define IN_PLACE_OF(name) \
    extern __typeof__(name) pretend_##name __asm__("__wrap_" #name); \
    extern __typeof__(name) real_##name __asm__("__real_" #name);
