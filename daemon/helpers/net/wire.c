#include "daemon/helpers/net/wire.h"

#include "daemon/helpers/net/stack.h"
#include "daemon/util/io.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

/* One direction. It takes a frame only once it has passed on the last. */
typedef struct {
    size_t size;
    char frame[MAX_FRAME_BYTES];
} Lane;

typedef struct {
    uid_t uid;
    int nic;
    int qemu;
    int replaced; /* an eventfd */
    Stack *stack; /* NULL until the guest first sends, which many never do */
    Lane outward;
    Lane inward;
} Wire;

static GSList *wires;
G_LOCK_DEFINE_STATIC(wires);

static struct pollfd awaited_by(const Lane *lane, int from, int to)
{
    return lane->size ? (struct pollfd){ to, POLLOUT } : (struct pollfd){ from, POLLIN };
}

/* Gives false if either end is gone. */
static bool advance(Lane *lane, int from, int to)
{
    if (!lane->size) {
        ssize_t size = recv(from, lane->frame, sizeof lane->frame, MSG_DONTWAIT);
        if (size <= 0)
            return size < 0 && errno == EAGAIN;
        lane->size = (size_t)size;
    }
    if (send(to, lane->frame, lane->size, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
        return errno == EAGAIN;
    lane->size = 0;
    return true;
}

static bool carry(Wire *wire)
{
    int stack = wire->stack ? wire->stack->socket : -1;
    struct pollfd fds[] = {
        awaited_by(&wire->outward, wire->nic, stack),
        awaited_by(&wire->inward, stack, wire->nic),
        { wire->qemu, POLLIN },
        { wire->replaced, POLLIN },
    };
    poll(fds, G_N_ELEMENTS(fds), -1);
    if (fds[2].revents || fds[3].revents)
        return false;
    if (!wire->stack)
        return !fds[0].revents || (wire->stack = stack_start(wire->uid, NULL));
    return (!fds[0].revents || advance(&wire->outward, wire->nic, stack)) &&
           (!fds[1].revents || advance(&wire->inward, stack, wire->nic));
}

static void wire_free(Wire *wire)
{
    fd_close(&wire->nic);
    g_clear_pointer(&wire->stack, stack_stop);

    G_LOCK(wires);
    wires = g_slist_remove(wires, wire);
    G_UNLOCK(wires);
    fd_close(&wire->qemu);
    fd_close(&wire->replaced);
    g_free(wire);
}

static gpointer run(gpointer wire)
{
    while (carry(wire))
        continue;
    wire_free(wire);
    return NULL;
}

static void enlist(Wire *wire)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&G_LOCK_NAME(wires));
    for (const GSList *item = wires; item; item = item->next) {
        const Wire *other = item->data;
        if (other->uid == wire->uid)
            eventfd_write(other->replaced, 1);
    }
    wires = g_slist_prepend(wires, wire);
}

bool wire_plug(uid_t uid, int nic, int qemu, GError **error)
{
    Wire *wire = g_new0(Wire, 1);
    wire->uid = uid;
    wire->nic = nic;
    wire->qemu = qemu;
    wire->replaced = eventfd(0, EFD_CLOEXEC);
    enlist(wire);

    GThread *thread = wire->replaced >= 0 || fail_errno(error, "cannot make a wire")
                          ? g_thread_try_new("wire", run, wire, error)
                          : NULL;
    if (thread)
        g_thread_unref(thread);
    else
        wire_free(wire);
    return thread != NULL;
}

bool wires_exist(void)
{
    g_autoptr(GMutexLocker) locked = g_mutex_locker_new(&G_LOCK_NAME(wires));
    return wires != NULL;
}
