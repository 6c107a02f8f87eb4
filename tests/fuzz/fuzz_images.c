/* What the daemon itself reads of a tenant's image: its reference, its configuration, and what the
 * program that pulls it asks of the gate. That must never lead to a server on this host.
 *
 * Input: a section for each of the three. */
#include "daemon/image/container.h"
#include "daemon/image/gate.h"
#include "daemon/util/files.h"
#include "tests/fuzz/support/fuzz.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <unistd.h>

#define PRIVATE_PORT 5000

static int directory;
static int private_server;
static Input configuration;

IN_PLACE_OF(workshop_map)
GBytes *pretend_workshop_map(const Workshop *workshop, const char *name, GError **error)
{
    return g_bytes_new(configuration.data, configuration.size);
}

/* A resolver may be reached through a Unix socket, even with no network. */
IN_PLACE_OF(getaddrinfo)
int pretend_getaddrinfo(const char *host, const char *port, const struct addrinfo *hints,
                        struct addrinfo **found)
{
    struct addrinfo numeric = *hints;
    numeric.ai_flags |= AI_NUMERICHOST;
    return real_getaddrinfo(host, port, &numeric, found);
}

void fuzz_set_up(void)
{
    struct sockaddr_in6 address = { .sin6_family = AF_INET6, .sin6_port = htons(PRIVATE_PORT) };
    directory = file_open(".", O_RDONLY, &no_error);
    private_server = socket(AF_INET6, SOCK_STREAM | SOCK_NONBLOCK, 0);
    MUST(bind(private_server, (struct sockaddr *)&address, sizeof address) == 0 &&
         listen(private_server, 1) == 0);
}

static void read_session(void)
{
    GError *error = NULL;
    g_autofree char *cwd = NULL;
    g_auto(GStrv) environment = NULL;
    check_outcome(container_read_session(NULL, &cwd, &environment, &error), &error);
    g_assert_true(!cwd || (g_path_is_absolute(cwd) && strlen(cwd) < PATH_MAX));
    for (char **entry = environment; entry && *entry; entry++)
        g_assert_true(**entry != '=' && strchr(*entry, '='));
}

static void knock(const Reference *reference, Input request)
{
    unlink("gate");
    g_autoptr(Gate) gate = MUST(gate_open(directory, "", reference, &no_error));
    auto_fd int client = io_connect("gate");
    io_send(client, request.data, request.size, NULL, 0);
    shutdown(client, SHUT_WR);
    for (char reply[16]; read(client, reply, sizeof reply) > 0;)
        continue;
    g_assert_cmpint(accept(private_server, NULL, NULL), <, 0);
}

void fuzz_one(Input input)
{
    Input given = input_section(&input);
    configuration = input_section(&input);
    read_session();

    g_autofree char *text = g_strndup(given.data, MIN(given.size, MAX_REFERENCE_BYTES));
    g_autoptr(Reference) reference = reference_parse(text, NULL);
    if (!reference)
        return;

    /* These become a program's argument, and part of a URL. */
    g_autofree char *url =
        g_strconcat(reference->host, reference->port, "/", reference->image, NULL);
    g_assert_true(g_ascii_isalnum(*url) && !strpbrk(url, " \n\"'\\?#%$") && !strstr(url, "/."));
    knock(reference, input);
}
