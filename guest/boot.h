/* Brings the guest up from the initramfs, and takes it down. */
#pragma once

/* Loads the drivers and opens the port to the daemon. Gives -1 on failure. */
int boot_open_port(void);

/* Moves onto the sandbox's disk. Gives NULL, or the step that failed with errno set. */
const char *boot_enter_root(void);

/* Ends every process, leaves the disk clean and calls reboot(2) with `command`. */
void boot_shut_down(int command);
