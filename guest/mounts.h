#pragma once

/* Unmounts every FUSE filesystem and fails the calls that wait for one. It asks no server. */
void mounts_drop_fuse(void);
