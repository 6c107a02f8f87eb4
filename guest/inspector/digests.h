/* Keyed hashes, which stand in for what the two forks would otherwise send. Failures set errno. */
#pragma once

#include "guest/inspector/protocol.h"

#include <stdbool.h>

void digests_seed(uint64_t seed);

/* Sets the layout and the attributes. */
bool digest_traits(uint32_t inode, Traits *traits);

/* Does not depend on where the file lies, or on which of its zeros are holes. */
bool digest_contents(uint32_t inode, bool only_surveyed, Digest *digest);
