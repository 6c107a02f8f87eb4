#pragma once

#include <jansson.h>

typedef struct {
    const char *heading;
    const char *field;
    char *(*format)(json_int_t number); /* if the field is a number */
} Column;

/* A row for each object of the array `records`. `columns` ends with one that has no heading. */
void table_print(const Column *columns, const json_t *records);

char *table_format_count(json_int_t count);
char *table_format_bytes(json_int_t bytes);
