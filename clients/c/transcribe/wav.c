#include "wav.h"

#include <string.h>

enum { PCM = 1, FLOAT = 3, EXTENSIBLE = 0xFFFE, RATE = 16000, MOST_CHANNELS = 16 };

#define CONVERT "; convert it with `ffmpeg -i FILE -ar 16000 -ac 1 out.wav`"

static uint32_t little_endian(const unsigned char *bytes, unsigned count) {
    uint32_t value = 0;
    while (count--) value = value << 8 | bytes[count];
    return value;
}

static const char *read_format(Wav *wav, const unsigned char *chunk) {
    uint32_t format = little_endian(chunk, 2), bits = little_endian(chunk + 14, 2);
    if (format == EXTENSIBLE) format = little_endian(chunk + 24, 2);
    wav->channels = little_endian(chunk + 2, 2);
    wav->sample_bytes = bits / 8;
    wav->is_float = format == FLOAT;
    bool is_integer = format == PCM && (bits == 16 || bits == 24 || bits == 32);
    if (!is_integer && !(wav->is_float && bits == 32))
        return "its samples are not PCM of 16, 24 or 32 bits, or float32" CONVERT;
    if (little_endian(chunk + 4, 4) != RATE) return "its sample rate is not 16 kHz" CONVERT;
    if (wav->channels < 1 || wav->channels > MOST_CHANNELS)
        return "it does not have 1 to 16 channels" CONVERT;
    return NULL;
}

const char *wav_open(Wav *wav, FILE *file) {
    unsigned char header[12];
    *wav = (Wav){.file = file};
    if (fread(header, 1, 12, file) != 12 || memcmp(header, "RIFF", 4) ||
        memcmp(header + 8, "WAVE", 4))
        return "it is not a WAV file" CONVERT;
    while (fread(header, 1, 8, file) == 8) {
        uint64_t size = little_endian(header + 4, 4);
        if (memcmp(header, "data", 4) == 0) {
            /* A program that writes to a pipe gives no length, or one of about 2 or 4 GiB. */
            wav->has_length = size > 0 && size < 0x7FFF0000;
            wav->bytes_left = size;
            return wav->channels ? NULL : "its samples come before their format" CONVERT;
        }
        unsigned char chunk[40] = {0};
        int byte = 0;
        for (uint64_t i = 0; i < size + size % 2 && (byte = getc(file)) != EOF; i++)
            if (i < sizeof chunk) chunk[i] = (unsigned char)byte;
        if (byte == EOF) break;
        const char *error = memcmp(header, "fmt ", 4) ? NULL : read_format(wav, chunk);
        if (error) return error;
    }
    return "it ends before its first sample";
}

static float decode(const Wav *wav, const unsigned char *bytes) {
    uint32_t bits = little_endian(bytes, wav->sample_bytes) << (32 - 8 * wav->sample_bytes);
    float real;
    int32_t integer;
    memcpy(&real, &bits, 4);
    memcpy(&integer, &bits, 4);
    return wav->is_float ? real : (float)integer / 2147483648.0f;
}

/* After the samples come further chunks, whose names are text. Anything else is more audio, from a
 * recorder that stopped before it could update the header. */
static const char *check_end(Wav *wav) {
    int byte = getc(wav->file);
    if (byte == 0) byte = getc(wav->file); /* the padding after an odd length */
    for (int i = 0; i < 4 && byte != EOF; i++, byte = getc(wav->file))
        if (byte < ' ' || byte > '~') return "it has more audio than its header says" CONVERT;
    return NULL;
}

const char *wav_read(Wav *wav, float *samples, size_t capacity, size_t *count) {
    unsigned char frame[MOST_CHANNELS * 4];
    size_t size = wav->channels * wav->sample_bytes;
    for (*count = 0; *count < capacity; ++*count) {
        if (wav->has_length && wav->bytes_left < size) return *count ? NULL : check_end(wav);
        if (fread(frame, 1, size, wav->file) != size) {
            if (ferror(wav->file)) return "it cannot be read to its end";
            return wav->has_length ? "it is cut short, so its text may be too" : NULL;
        }
        wav->bytes_left -= size;
        float sum = 0;
        for (size_t at = 0; at < size; at += wav->sample_bytes) sum += decode(wav, frame + at);
        samples[*count] = sum / (float)wav->channels;
    }
    return NULL;
}
