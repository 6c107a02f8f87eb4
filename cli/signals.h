/* The signals by which a person or a supervisor would end this program. Those that it was started
 * with ignored, as by nohup, are left alone. */
#pragma once

/* Blocks them and SIGWINCH for good, and gives a signalfd that does not block. */
int signals_hold(void);

/* The next that came, or 0. */
int signals_take(int held);

/* `tidy` runs in a signal handler, after which the signal ends the program. */
void signals_before_ending(void (*tidy)(void));
