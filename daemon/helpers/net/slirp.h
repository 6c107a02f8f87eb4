/* What runs inside a stack's process. */
#pragma once

/* Confines the process, and serves the frames on `socket` until that ends. */
void slirp_serve(int socket);
