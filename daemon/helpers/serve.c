#include "daemon/helpers/serve.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>

static struct {
    int listener;
    uint32_t version;
    RequestHandler handler;
} server;

bool serve_reply(const Request *request, bool succeeded, const void *body, size_t size)
{
    HelperReply reply = { request->version, 0 };
    if (!succeeded)
        reply.error = errno ? errno : EIO;
    return io_send(request->socket, &reply, sizeof reply, NULL, 0) &&
           (!succeeded || io_send(request->socket, body, size, NULL, 0));
}

static bool serve_call(int socket)
{
    Request request = { .socket = socket, .version = server.version };
    bool served =
        io_receive(socket, &request.call, sizeof request.call, request.fds, &request.n_fds) &&
        (request.body = malloc((size_t)request.call.size + 1)) &&
        io_read(socket, request.body, request.call.size) && server.handler(&request);
    free(request.body);
    for (size_t i = 0; i < request.n_fds; i++)
        fd_close(&request.fds[i]);
    return served;
}

static void *serve(void *unused)
{
    for (;;) {
        auto_fd int socket = accept4(server.listener, NULL, NULL, SOCK_CLOEXEC);
        setsockopt(socket, SOL_SOCKET, SO_SNDBUF, &(int){ 1 * MIB }, sizeof(int));
        while (serve_call(socket))
            continue;
    }
    return NULL;
}

bool serve_start(const char *path, uint32_t version, RequestHandler handler)
{
    server.listener = io_listen(path);
    server.version = version;
    server.handler = handler;
    if (server.listener < 0 || chmod(path, 0600) < 0)
        return false;

    /* Signals belong to the host program's own threads. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    errno = pthread_create(&thread, NULL, serve, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return errno == 0;
}
