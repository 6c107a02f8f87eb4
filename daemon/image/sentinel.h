/* Ends a VM's processes as soon as a permit is refused, and with them every wait for its guest. */
#pragma once

#include "daemon/util/permit.h"
#include "daemon/vm/vm.h"

typedef struct Sentinel Sentinel;

Sentinel *sentinel_post(const Vm *vm, Permit permit);

/* Call it before the VM is freed. If the sentinel ended the VM, its reason replaces any `*error`.
 */
void sentinel_dismiss(Sentinel *sentinel, GError **error);
