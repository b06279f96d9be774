/* Bytes as a file, for code that reads descriptors. */
#pragma once

#include <stddef.h>

/* A descriptor positioned at the end of the bytes. Aborts on failure. */
int memory_file(const void *bytes, size_t size);
