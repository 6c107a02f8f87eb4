#include "guest/frames.h"
#include "tests/unit/support/harness.h"

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Buffer, buffer_clear)

/* Rich in the bytes that mean something to a reader. */
static char *misleading_bytes(size_t size)
{
    const uint8_t marks[] = { FRAME_START, FRAME_END, 0, 1, 0x7f, 0xff };
    char *bytes = g_malloc(size + 1);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (char)marks[random_below(sizeof marks)];
    return bytes;
}

static void append_misleading_frame(Buffer *output, uint32_t stream, size_t size)
{
    g_autofree char *payload = misleading_bytes(size);
    frame_append(output, FRAME_STDOUT, stream, payload, size);
}

static void a_buffer_is_a_queue(void)
{
    g_auto(Buffer) buffer = { 0 };
    g_autoptr(GString) model = g_string_new(NULL);
    for (int step = 0; step < 1000; step++) {
        size_t size = random_below(200);
        g_autofree char *bytes = misleading_bytes(size);
        buffer_append(&buffer, bytes, size);
        g_string_append_len(model, bytes, (gssize)size);

        size = random_below(model->len + 1);
        buffer_consume(&buffer, size);
        g_string_erase(model, 0, (gssize)size);
        g_assert_cmpmem(buffer_data(&buffer), buffer.size, model->str, model->len);
    }
}

static void data_arrives_whole_however_it_is_read(void)
{
    size_t size = 3 * FRAME_MAX_PAYLOAD + 1;
    g_autofree char *data = misleading_bytes(size);
    g_auto(Buffer) wire = { 0 };
    frame_append_split(&wire, FRAME_STDERR, 7, data, size);

    g_auto(Buffer) input = { 0 };
    g_auto(Buffer) received = { 0 };
    while (wire.size) {
        size_t piece = 1 + random_below(MIN(wire.size, 12));
        buffer_append(&input, buffer_data(&wire), piece);
        buffer_consume(&wire, piece);
        for (Frame frame; frame_take(&input, &frame);) {
            g_assert_true(frame.type == FRAME_STDERR && frame.stream == 7);
            buffer_append(&received, frame.payload, frame.size);
        }
    }
    g_assert_cmpmem(buffer_data(&received), received.size, data, size);
}

/* Gives the number of frames that came out ahead of the greeting. */
static guint assert_in_step_after(const char *remains, size_t size, FrameType greeting)
{
    g_auto(Buffer) input = { 0 };
    buffer_append(&input, remains, size);
    frame_append(&input, greeting, 0, "nonce", 5);
    frame_append(&input, FRAME_STDIN, 9, "next", 4);

    Frame frame;
    guint earlier = 0;
    while (MUST(frame_take(&input, &frame)) &&
           !(frame.type == greeting && frame.size == 5 && memcmp(frame.payload, "nonce", 5) == 0))
        earlier++;
    MUST(frame_take(&input, &frame));
    g_assert_cmpmem(frame.payload, frame.size, "next", 4);
    g_assert_cmpuint(input.size, ==, 0);
    return earlier;
}

static void a_frame_cut_at_any_byte_is_dropped_at_a_greeting(void)
{
    const FrameType greetings[] = { FRAME_SYNC, FRAME_READY, FRAME_HELLO };
    g_auto(Buffer) wire = { 0 };
    append_misleading_frame(&wire, 1, 100);
    size_t first = wire.size;
    append_misleading_frame(&wire, 2, 300);
    for (size_t cut = 0; cut < wire.size; cut++)
        g_assert_cmpuint(assert_in_step_after(buffer_data(&wire), cut, greetings[cut % 3]), ==,
                         cut >= first);
}

static void the_longest_frame_cut_early_does_not_swallow_a_sync(void)
{
    g_auto(Buffer) wire = { 0 };
    append_misleading_frame(&wire, 1, FRAME_MAX_PAYLOAD);
    for (size_t cut = 0; cut < 2 * sizeof(FrameHeader); cut++)
        g_assert_cmpuint(assert_in_step_after(buffer_data(&wire), cut, FRAME_SYNC), ==, 0);
}

static void a_stream_joined_at_any_byte_is_in_step_after_a_sync(void)
{
    g_auto(Buffer) wire = { 0 };
    for (uint32_t stream = 0; stream < 10; stream++)
        append_misleading_frame(&wire, stream, random_below(200));
    for (size_t from = 0; from < wire.size; from++)
        assert_in_step_after(buffer_data(&wire) + from, random_below(wire.size - from + 1),
                             FRAME_SYNC);
}

static void a_message_may_be_longer_but_not_shorter(void)
{
    char message[4] = "";
    g_assert_false(frame_unpack(&(Frame){ .payload = "abc", .size = 3 }, message, 4));
    g_assert_true(frame_unpack(&(Frame){ .payload = "abcde", .size = 5 }, message, 4));
    g_assert_cmpmem(message, 4, "abcd", 4);
}

/* Agents in old snapshots speak these very bytes. */
static void the_encoding_is_fixed(void)
{
    const char expected[] = "\xca\x43\x02\x00\x04\x03\x02\x01hi\x1e";
    g_auto(Buffer) wire = { 0 };
    frame_append(&wire, FRAME_STDOUT, 0x01020304, "hi", 2);
    g_assert_cmpmem(buffer_data(&wire), wire.size, expected, sizeof expected - 1);
}

RUN_TESTS(TEST(a_buffer_is_a_queue), TEST(data_arrives_whole_however_it_is_read),
          TEST(a_frame_cut_at_any_byte_is_dropped_at_a_greeting),
          TEST(the_longest_frame_cut_early_does_not_swallow_a_sync),
          TEST(a_stream_joined_at_any_byte_is_in_step_after_a_sync),
          TEST(a_message_may_be_longer_but_not_shorter), TEST(the_encoding_is_fixed))
