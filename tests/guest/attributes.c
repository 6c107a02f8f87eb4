/* Prints the extended attributes of the given files, as NAME=HEXADECIMAL. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/xattr.h>

static void print_attribute(const char *path, const char *name)
{
    unsigned char value[BUFSIZ];
    ssize_t size = getxattr(path, name, value, sizeof value);
    printf("%s=", name);
    for (ssize_t i = 0; i < size; i++)
        printf("%02x", value[i]);
    putchar('\n');
}

int main(int argc, char **argv)
{
    for (char **path = argv + 1; *path; path++) {
        char names[BUFSIZ];
        ssize_t size = listxattr(*path, names, sizeof names);
        if (size < 0)
            err(EXIT_FAILURE, "%s", *path);
        for (const char *name = names; name < names + size; name += strlen(name) + 1)
            print_attribute(*path, name);
    }
    return EXIT_SUCCESS;
}
