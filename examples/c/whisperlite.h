/* Speech to text with a model from `whisperlite export --single-file --input audio`.
 *
 * A function that can fail returns NULL on success, and otherwise a message that says why. The
 * message is a constant, so it needs no freeing. One thread at a time may use a model. */
#ifndef WHISPERLITE_H
#define WHISPERLITE_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WHISPERLITE_SAMPLE_RATE 16000

typedef struct whisperlite_model whisperlite_model;

/* The strings last until the callback returns. */
typedef struct {
    double start, end;    /* seconds from the start of the recording */
    const char *text;     /* UTF-8 with its leading space, so that segments join as they are */
    const char *language; /* a code such as "de" */
    bool missed;          /* there was speech here that gave no text, and `text` is empty */
} whisperlite_segment;

typedef struct {
    const char *language; /* a code such as "de"; NULL detects it */
    bool translate;       /* into English */
    bool live;            /* give each sentence as the speaker pauses, for a microphone */
    void (*on_segment)(const whisperlite_segment *segment, void *user);
    void *user;
} whisperlite_options;

/* Loads a .tflite file. After a failure, `*model` is NULL. */
const char *whisperlite_load(const char *path, int threads, whisperlite_model **model);

/* Frees a model. NULL is allowed. */
void whisperlite_free(whisperlite_model *model);

/* Transcribes a whole recording of any length: mono samples from -1 to 1, at 16 kHz. */
const char *whisperlite_transcribe(whisperlite_model *model, const float *samples, size_t count,
                                   const whisperlite_options *options);

/* The same for a recording that arrives in parts, in constant memory. Unless `live` is set, the
 * text does not depend on the sizes of the parts. A failure ends the recording. */
const char *whisperlite_start(whisperlite_model *model, const whisperlite_options *options);
const char *whisperlite_feed(whisperlite_model *model, const float *samples, size_t count);
const char *whisperlite_finish(whisperlite_model *model);

#ifdef __cplusplus
}
#endif

#endif
