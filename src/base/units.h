/*
 * Numbers and times as people type and read them, the same in every locale. Parse errors are usage
 * errors that quote the text; the caller adds the option's name with error_prefix.
 */
#pragma once

#include "base/error.h"

/* "250ms", "1.5s", "2 hours". A bare number counts `bare_unit_ns`. Below 2^63. */
bool units_parse_time(const char *text, uint64_t bare_unit_ns, uint64_t *ns, struct error *error);
/* A whole number below 2^63: "997", "10k", "1.5M", "2G". The factors are powers of 1000. */
bool units_parse_count(const char *text, uint64_t *count, struct error *error);
/* The same with powers of 1024, and an optional "B" or "iB": "8M", "512KiB". */
bool units_parse_bytes(const char *text, uint64_t *bytes, struct error *error);
/* Reads an unsigned number such as "1.5k" or "2e-3" at *cursor and moves past it, if it is one. */
bool units_scan_number(const char **cursor, double *number);

/* Returned by value, for use within one expression: printf("%s", units_compact(x).text). */
struct units_text {
    char text[40];
};

/* About three digits, in 5 cells and a sign at most: "0", "0.25", "12.5", "794", "39.2k", "1.20G".
 */
struct units_text units_compact(double number);
/* With thousands apart, and the decimals asked for: "1,284,442", "69.65". */
struct units_text units_grouped(double number, int decimals);
/* Every digit of a count: "18,446,744,073,709,551,615". */
struct units_text units_grouped_count(uint64_t count);
/* "850ns", "2.1µs" ("2.1us" with `ascii`), "250ms", "1.5s", "2m05s", "3h20m". */
struct units_text units_duration(uint64_t ns, bool ascii);
/* "512 B", "8 MiB", "1.5 GiB". */
struct units_text units_bytes(uint64_t bytes);
/* Nanoseconds since 1970 as "2026-12-25T11:28:36.120034511Z". */
struct units_text units_timestamp(uint64_t wall_ns);
