/* Reads a 16 kHz WAV file as mono samples, a block at a time. It also reads from a pipe.
 * Each function returns NULL on success, and otherwise a constant message. */
#ifndef WAV_H
#define WAV_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

typedef struct {
    FILE *file;
    unsigned channels, sample_bytes;
    bool is_float, has_length;
    uint64_t bytes_left;
} Wav;

/* Reads the header, up to the first sample. */
const char *wav_open(Wav *wav, FILE *file);

/* Reads up to `capacity` samples. `*count` is 0 at the end, and holds even after a failure. */
const char *wav_read(Wav *wav, float *samples, size_t capacity, size_t *count);

#endif
