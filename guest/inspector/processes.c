#include "guest/inspector/processes.h"

#include "daemon/util/io.h"
#include "guest/entries.h"
#include "guest/inspector/protocol.h"
#include "guest/paths.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define KERNEL_THREAD_FLAG 0x00200000

/* Fields of /proc/PID/stat, as proc(5) numbers them. */
enum {
    FIELD_STATE = 3,
    FIELD_FLAGS = 9,
    FIELD_THREADS = 20,
    FIELD_START_TIME = 22,
};

/* Gives the size of the text, which is empty if it cannot be read. */
static size_t read_text(int process, const char *name, char *text, size_t room)
{
    auto_fd int fd = openat(process, name, O_RDONLY);
    ssize_t size = read(fd, text, room - 1);
    text[size > 0 ? size : 0] = '\0';
    return size > 0 ? (size_t)size : 0;
}

static bool is_living_user_process(int process, ProcessEntry *entry)
{
    char text[KIB];
    read_text(process, "stat", text, sizeof text);
    char *rest = strrchr(text, ')');
    const char *fields[FIELD_START_TIME + 1];
    for (int i = FIELD_STATE - 1; i <= FIELD_START_TIME; i++)
        if (!(fields[i] = strsep(&rest, " ")))
            return false;

    /* A process whose first thread alone has ended also shows as a zombie. */
    entry->start_time = strtoull(fields[FIELD_START_TIME], NULL, 10);
    return !(strtoul(fields[FIELD_FLAGS], NULL, 10) & KERNEL_THREAD_FLAG) &&
           (*fields[FIELD_STATE] != 'Z' || strcmp(fields[FIELD_THREADS], "1") != 0);
}

/* Does not ask a filesystem's server, which is frozen. */
static bool find_program(int directory, const char *link, struct statx *program)
{
    return statx(directory, link, AT_STATX_DONT_SYNC, STATX_INO, program) == 0;
}

static bool runs_program(int process, const struct statx *program)
{
    struct statx own;
    return find_program(process, "exe", &own) && own.stx_ino == program->stx_ino &&
           own.stx_dev_major == program->stx_dev_major &&
           own.stx_dev_minor == program->stx_dev_minor;
}

static void print_process(int process, ProcessEntry entry)
{
    char command[MAX_COMMAND_LINE + 1];
    size_t size = read_text(process, "cmdline", command, sizeof command);
    if (!size)
        size = read_text(process, "comm", command, sizeof command);
    while (size && (command[size - 1] == '\0' || command[size - 1] == '\n'))
        size--;
    for (char *gap; (gap = memchr(command, '\0', size));)
        *gap = ' ';

    entry.command_size = (uint32_t)size;
    fwrite(&entry, sizeof entry, 1, stdout);
    fwrite(command, 1, size, stdout);
}

bool processes_print(void)
{
    struct statx agent;
    struct dirent **names;
    auto_fd int proc = open("/proc", O_RDONLY | O_DIRECTORY);
    int count = find_program(proc, "1/exe", &agent) ? path_list(proc, &names) : -1;
    if (count < 0)
        return entry_blame("/proc");

    for (int i = 0; i < count; i++) {
        ProcessEntry entry = { .pid = (uint32_t)strtoul(names[i]->d_name, NULL, 10) };
        if (!entry.pid || entry.pid == (uint32_t)getpid())
            continue;
        auto_fd int process = openat(proc, names[i]->d_name, O_PATH);
        if (is_living_user_process(process, &entry) && !runs_program(process, &agent))
            print_process(process, entry);
    }
    return fwrite(&(ProcessEntry){ 0 }, sizeof(ProcessEntry), 1, stdout) == 1;
}
