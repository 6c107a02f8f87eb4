/* The signals by which a person or a supervisor would end this program. Those that it was started
 * with ignored, as by nohup, are left alone. */
#pragma once

#include <signal.h>
#include <stdbool.h>

/* Both block them and SIGWINCH. The second gives a signalfd that does not block. */
sigset_t signals_hold(void);
int signals_watch(void);

/* Whether one is being held, which will end the program on release. */
bool signals_are_pending(void);
void signals_release(void);

/* The next that came, or 0. */
int signals_take(int watched);

/* `tidy` runs in a signal handler, after which the signal ends the program. */
void signals_before_ending(void (*tidy)(void));
