/* Speech to text with a model from `whisperlite export --single-file --input audio`.
 *
 * A function that can fail returns NULL on success, and otherwise a message that says why. The
 * message is a constant, so it needs no freeing. One thread at a time may use a model, and any
 * thread may cancel it. A callback may call nothing on its model but whisperlite_cancel. */
#ifndef WHISPERLITE_H
#define WHISPERLITE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif
#pragma GCC visibility push(default)

/* The first number changes when programs must be compiled again. */
#define WHISPERLITE_VERSION "1.0.0"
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
    const char *language; /* a code or a locale, such as "de" or "zh-TW"; NULL detects it */
    bool translate;       /* into English */
    bool live;            /* give each sentence as the speaker pauses, for a microphone */
    void (*on_segment)(const whisperlite_segment *segment, void *user);
    void *user;
    /* May be NULL. It gets the seconds of the recording that are done, in steps of up to 30. */
    void (*on_progress)(double seconds, void *user);
} whisperlite_options;

/* The WHISPERLITE_VERSION of the library that is linked. */
const char *whisperlite_version(void);

/* Loads a .tflite file. After a failure, `*model` is NULL. */
const char *whisperlite_load(const char *path, int threads, whisperlite_model **model);

/* Loads the `size` bytes at `offset` of an open file, such as an uncompressed Android asset. A size
 * of 0 means the rest of the file. The offset is a multiple of 4. The caller may then close `fd`. */
const char *whisperlite_load_fd(int fd, int64_t offset, size_t size, int threads,
                                whisperlite_model **model);

/* Loads a model at an address that is a multiple of 4. It must stay there until it is freed. */
const char *whisperlite_load_memory(const void *data, size_t size, int threads,
                                    whisperlite_model **model);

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

/* Gives the text of what was fed after the last segment. It may still change, and asking changes
 * no segment. `*text` lasts until the next call on this model. */
const char *whisperlite_tentative(whisperlite_model *model, const char **text);

/* Ends the recording that has been started. The call that is working on it, or else the next one,
 * soon returns the message that whisperlite_is_cancelled knows. The model can then start another. */
void whisperlite_cancel(whisperlite_model *model);
bool whisperlite_is_cancelled(const char *message);

#pragma GCC visibility pop
#ifdef __cplusplus
}
#endif

#endif
