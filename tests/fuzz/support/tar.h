#pragma once

#include "tests/fuzz/support/fuzz.h"

/* The input as an upload. Its first byte asks for right checksums in the tar's headers (1) and for
 * gzip (2), without which few changes would get past either. */
GString *input_tar(Input input);
