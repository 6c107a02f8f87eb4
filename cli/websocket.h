/* A WebSocket to the daemon. Once it is open nothing blocks: the caller polls. */
#pragma once

#include "cli/client.h"

#include <poll.h>

typedef struct WebSocket WebSocket;

/* Never retries, since the request starts a command. `headers` are lines that end with CRLF. */
WebSocket *websocket_open(Client *client, const char *path, const char *headers, GError **error);
void websocket_free(WebSocket *socket);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(WebSocket, websocket_free)

void websocket_queue(WebSocket *socket, char type, const void *payload, size_t size);

/* Sends what it can, and gives whether that was all. A failure shows when receiving. */
bool websocket_flush(WebSocket *socket);

/* `*message` is NULL if none has come. Gives false once the connection is gone. */
bool websocket_receive(WebSocket *socket, GBytes **message);

struct pollfd websocket_poll_for(WebSocket *socket, bool receiving);

/* Asks for proof that the daemon has read all that is queued. It comes behind earlier messages. */
void websocket_ask_receipt(WebSocket *socket);
bool websocket_awaits_receipt(const WebSocket *socket);

/* Whether closing a TCP socket resets the connection, dropping what is unsent. */
void socket_set_abortive(int fd, bool is_abortive);
