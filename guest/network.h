/* The guest's side of its network card, set up with no help from the image. */
#pragma once

#include "guest/protocol.h"

/* If there is a card, lays a file in memory over /etc/resolv.conf. */
void network_prepare(void);

/* Brings the card up or down, and ends the connections that another wire carried. */
void network_apply(const NetworkMessage *message);
