/* Empty, paused VMs kept ready for the machines that were last asked for. Any thread may call in.
 */
#pragma once

#include "daemon/vm/vm.h"

typedef struct Spares Spares;

Spares *spares_new(Hypervisor *hypervisor, guint size);

/* Destroys the spares, and makes no more. */
void spares_close(Spares *spares);

/* A spare if one is ready, or else a new VM. */
Vm *spares_take(Spares *spares, const Machine *machine, GError **error);

/* Says that this machine is in use, and so worth a spare. */
void spares_expect(Spares *spares, const Machine *machine);

/* Starting a VM takes a core for a while, so refilling waits for a lull between these. */
void spares_note_busy(Spares *spares, bool busy);

guint spares_ready(Spares *spares);
