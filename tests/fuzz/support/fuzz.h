/* What every fuzz target shares. Each runs in an empty working directory of its own, and has the
 * unit tests' support code, whose random choices are the same for every input. */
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
