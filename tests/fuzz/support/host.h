/* A real service, with its HTTP server, database and store, on a host that has no hypervisor.
 *
 * It can launch no VM and start no program. Commands and inspections, of any
 * sandbox that the caller can see, reach one pretend agent. The records are those of records.sql.
 */
#pragma once

#include "tests/fuzz/support/fuzz.h"

/* Gives the server's port, on 127.0.0.1. */
uint16_t host_start(void);

/* Between these, the agent answers each command, once it has its input, with the next section of
 * `answers`: a byte that is its exit code, and its output. Inspectors and forwarded
 * connections instead print a section as they start and after each write. Afterwards the records
 * are as they were at first. */
void host_begin_run(Input answers);
void host_end_run(void);
