/* Any bytes on the agent's port, while four streams are open: frames, the channel, credits, a
 * command's output, and the transfers of file programs.
 *
 * Input: a byte of repeats; bytes that are sent that many times; a section of bytes sent once. */
#include "daemon/archive/entries.h"
#include "daemon/util/io.h"
#include "daemon/vm/channel_internal.h"
#include "daemon/vm/exec.h"
#include "daemon/vm/transfer.h"
#include "tests/fuzz/support/fuzz.h"
#include "tests/fuzz/support/port.h"

#include <sys/socket.h>

#define TIMEOUT_MS 60000

void fuzz_set_up(void)
{
}

static Stream *open_stream(const Port *port)
{
    return MUST(channel_run(port->channel, &(Command){ .directory = "/" }, &no_error));
}

/* Returns once the channel has seen the end, after which no call on it has anything to wait for. */
static void send_and_hang_up(const Port *port, Input input)
{
    uint8_t repeats = input_byte(&input);
    Input repeated = input_section(&input);
    while (repeats--)
        MUST(io_send(port->socket, repeated.data, repeated.size, NULL, 0));
    MUST(io_send(port->socket, input.data, input.size, NULL, 0));
    shutdown(port->socket, SHUT_WR);
    g_clear_pointer(&port->channel->thread, g_thread_join);
}

static void collect_command(Stream *stream)
{
    GError *error = NULL;
    g_autoptr(GBytes) typed = g_bytes_new_static("typed", 5);
    g_autoptr(ExecResult) result = exec_collect(stream, typed, TIMEOUT_MS, &error);
    check_outcome(result, &error);
    if (result)
        g_assert_cmpuint(result->out.bytes->len + result->err.bytes->len, <=, STREAM_WINDOW);
}

static void read_entries(Transfer *transfer)
{
    GError *error = NULL;
    Source guest = transfer_source(transfer);
    Entry entry;
    bool read;
    while ((read = entry_read(&guest, &entry, &error)) && entry.header.name_size)
        g_assert_cmpuint(strlen(entry.name), ==, entry.header.name_size);
    check_outcome(read, &error);
}

void fuzz_one(Input input)
{
    Port *port = port_open();
    g_autoptr(Stream) command = open_stream(port);
    g_autoptr(Transfer) listing = transfer_new(open_stream(port), "the listing");
    g_autoptr(Transfer) upload = transfer_new(open_stream(port), "the upload");
    g_autoptr(Transfer) removal = transfer_new(open_stream(port), "the removal");
    send_and_hang_up(port, input);

    GError *error = NULL;
    collect_command(command);
    read_entries(listing);
    check_outcome(transfer_write(upload, "data", 4, &error), &error);
    check_outcome(transfer_finish(removal, &error), &error);
    port_close(port);
}
