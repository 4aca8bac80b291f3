/* A model's bytes: mapping them from a file, and checking that none is missing. */
#ifndef WHISPERLITE_MODEL_FILE_H
#define WHISPERLITE_MODEL_FILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The model's `size` bytes at `data` lie in the pages that start at `pages`. */
typedef struct {
    void *pages;
    const unsigned char *data;
    size_t size;
} wl_mapping;

/* Returns NULL or a message. A size of 0 means the rest of the file. */
const char *wl_map(int fd, int64_t offset, size_t size, wl_mapping *mapping);

/* Takes the pages out of the process's memory. Those that are read again come back. */
void wl_release(const wl_mapping *mapping);

/* A mapping of zeros is allowed. */
void wl_unmap(const wl_mapping *mapping);

bool wl_is_whole_model(const void *data, size_t size);

#endif
