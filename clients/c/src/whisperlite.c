/* A client of the model's `serving_stream` signature, which docs/one-file.md describes. */
#define _POSIX_C_SOURCE 200809L
#define _FILE_OFFSET_BITS 64

#include "whisperlite.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "model_file.h"
#include "signature.h"

enum { WINDOW = 30 * WHISPERLITE_SAMPLE_RATE, TEXT_BYTES = 4096, MOST_SEGMENTS = 224, CODE = 4 };

typedef enum { GOES_ON, ENDED, TENTATIVE } Ending; /* the input `ended` */

static const char CANCELLED[] = "the recording was cancelled";
static const char NOT_STARTED[] = "no recording has been started";

struct whisperlite_model {
    wl_mapping mapping;
    wl_signature *signature;

    /* The signature's tensors. */
    float *audio, *state, *next_state;
    int32_t *length, *ended, *live, *language, *task;
    int32_t *used, *needed, *text, *segment_count, *segments, *detected_language, *missed;
    size_t state_length;

    /* The recording. One sample more than a window shows the model that the window is full. */
    bool started;
    whisperlite_options options;
    float pending[WINDOW + 1];
    size_t pending_count, needed_count;
    uint64_t offset;
    char spelled[TEXT_BYTES + 1];
};

const char *whisperlite_version(void) { return WHISPERLITE_VERSION; }

/* Loading */

/* Returns a tensor's memory, or NULL unless it has this type and number of elements. */
static void *find(const whisperlite_model *m, const char *name, bool is_float, size_t length) {
    const wl_tensor *tensor = wl_find(m->signature, name);
    return tensor && tensor->is_float == is_float && tensor->length == length ? tensor->data : NULL;
}

static bool bind_tensors(whisperlite_model *m) {
    const bool floats = true, integers = false;
    const wl_tensor *state = wl_find(m->signature, "state");
    m->state_length = state ? state->length : 0;
    return (m->audio = find(m, "audio", floats, WINDOW)) &&
           (m->length = find(m, "length", integers, 1)) &&
           (m->ended = find(m, "ended", integers, 1)) &&
           (m->live = find(m, "live", integers, 1)) &&
           (m->language = find(m, "language", integers, CODE)) &&
           (m->task = find(m, "task", integers, 1)) &&
           (m->state = find(m, "state", floats, m->state_length)) &&
           (m->next_state = find(m, "next_state", floats, m->state_length)) &&
           (m->used = find(m, "used", integers, 1)) &&
           (m->needed = find(m, "needed", integers, 1)) &&
           (m->text = find(m, "text", integers, TEXT_BYTES)) &&
           (m->segment_count = find(m, "segment_count", integers, 1)) &&
           (m->segments = find(m, "segments", integers, 3 * MOST_SEGMENTS)) &&
           (m->detected_language = find(m, "detected_language", integers, CODE)) &&
           (m->missed = find(m, "missed", integers, 2));
}

const char *whisperlite_load_memory(const void *data, size_t size, int threads,
                                    whisperlite_model **model) {
    if (!model) return "there is no place for the model";
    whisperlite_model *m = *model = calloc(1, sizeof *m);
    if (!m) return WL_NO_MEMORY;
    const char *error = wl_open(data, size, threads, &m->signature);
    if (!error && !bind_tensors(m)) error = WL_WRONG_MODEL;
    if (error) {
        whisperlite_free(m);
        *model = NULL;
    }
    return error;
}

const char *whisperlite_load_fd(int fd, int64_t offset, size_t size, int threads,
                                whisperlite_model **model) {
    if (model) *model = NULL;
    wl_mapping mapping = {0};
    const char *error = wl_map(fd, offset, size, &mapping);
    if (!error) error = whisperlite_load_memory(mapping.data, mapping.size, threads, model);
    if (error) {
        wl_unmap(&mapping);
        return error;
    }
    wl_release(&mapping); /* XNNPACK has packed its own copy of most weights */
    (*model)->mapping = mapping;
    return NULL;
}

const char *whisperlite_load(const char *path, int threads, whisperlite_model **model) {
    if (model) *model = NULL;
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    if (fd < 0) return "the model file is missing, or may not be read";
    const char *error = whisperlite_load_fd(fd, 0, 0, threads, model);
    close(fd);
    return error;
}

void whisperlite_free(whisperlite_model *m) {
    if (!m) return;
    wl_close(m->signature);
    wl_unmap(&m->mapping);
    free(m);
}

/* Reading the model's text */

/* Copies bytes, which the model gives as integers, into a string. */
static void spell(char *string, const int32_t *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) string[i] = (char)bytes[i];
    string[count] = '\0';
}

/* Drops the bytes of any character that the model left unfinished. */
static void drop_broken_characters(char *text) {
    char *kept = text;
    while (*text) {
        unsigned char lead = (unsigned char)*text;
        size_t wanted = lead < 0x80 ? 1 : lead < 0xC2 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : 4;
        size_t found = 1;
        while (found < wanted && (text[found] & 0xC0) == 0x80) found++;
        if (found == wanted) kept = (char *)memmove(kept, text, found) + found;
        text += found;
    }
    *kept = '\0';
}

static void report(const whisperlite_model *m, const int32_t *span, const char *text, bool missed) {
    char language[CODE + 1];
    spell(language, m->detected_language, CODE);
    whisperlite_segment segment = {
        .start = ((double)m->offset + span[0]) / WHISPERLITE_SAMPLE_RATE,
        .end = ((double)m->offset + span[1]) / WHISPERLITE_SAMPLE_RATE,
        .text = text,
        .language = language,
        .missed = missed,
    };
    m->options.on_segment(&segment, m->options.user);
}

static const char *report_segments(whisperlite_model *m) {
    int32_t first = 0;
    if (*m->segment_count > MOST_SEGMENTS) return WL_WRONG_MODEL;
    for (int32_t i = 0; i < *m->segment_count; i++) {
        const int32_t *row = m->segments + 3 * i;
        if (row[2] < first || row[2] > TEXT_BYTES) return WL_WRONG_MODEL;
        spell(m->spelled, m->text + first, (size_t)(row[2] - first));
        drop_broken_characters(m->spelled);
        report(m, row, m->spelled, false);
        first = row[2];
    }
    if (m->missed[0] < m->missed[1]) report(m, m->missed, "", true);
    return NULL;
}

/* Transcribing */

/* Runs the model once on the pending samples. */
static const char *call(whisperlite_model *m, Ending ending) {
    size_t count = m->pending_count < WINDOW ? m->pending_count : WINDOW;
    memcpy(m->audio, m->pending, count * sizeof(float));
    memset(m->audio + count, 0, (WINDOW - count) * sizeof(float));
    *m->length = (int32_t)m->pending_count;
    *m->ended = (int32_t)ending;
    if (wl_run(m->signature)) return NULL;
    return wl_is_cancelled(m->signature) ? CANCELLED : "LiteRT failed to run the model";
}

/* Reports what the pending samples give, and drops those that the model used. */
static const char *step(whisperlite_model *m, Ending ending) {
    const char *error = call(m, ending);
    if (error) return error;
    size_t used = (size_t)*m->used, needed = (size_t)*m->needed;
    bool is_stuck = used == 0 && (ending == ENDED || needed <= m->pending_count);
    if (used > m->pending_count || needed > WINDOW + 1 || is_stuck) return WL_WRONG_MODEL;
    if ((error = report_segments(m))) return error;
    memcpy(m->state, m->next_state, m->state_length * sizeof(float));
    m->pending_count -= used;
    memmove(m->pending, m->pending + used, m->pending_count * sizeof(float));
    m->offset += used;
    m->needed_count = needed;
    if (used && m->options.on_progress)
        m->options.on_progress((double)m->offset / WHISPERLITE_SAMPLE_RATE, m->options.user);
    return NULL;
}

static const char *run(whisperlite_model *m, Ending ending) {
    const char *error = NULL;
    while (!error && m->pending_count && (ending == ENDED || m->pending_count >= m->needed_count))
        error = step(m, ending);
    return !error && wl_is_cancelled(m->signature) ? CANCELLED : error;
}

/* Without audio, the model gives back the code of the language asked for. For one that it does
 * not know, it gives what it gives for none: zeros, or the language that it was exported with. */
static const char *set_language(whisperlite_model *m, const char *locale) {
    int32_t code[CODE] = {0}, usual[CODE];
    memset(m->language, 0, sizeof code);
    if (!locale || !*locale) return NULL;
    size_t letters = strcspn(locale, "-_.");
    for (size_t i = 0; i < letters && i < CODE; i++) code[i] = (unsigned char)locale[i] | 0x20;
    const char *error = call(m, GOES_ON);
    if (error) return error;
    memcpy(usual, m->detected_language, sizeof usual);

    memcpy(m->language, locale, strnlen(locale, sizeof code));
    if ((error = call(m, GOES_ON))) return error;
    if (memcmp(m->detected_language, usual, sizeof usual)) return NULL;
    if (letters && memcmp(usual, code, sizeof code) == 0) return NULL;

    memcpy(m->language, code, sizeof code); /* a stored model may take only a letter an integer */
    if ((error = call(m, GOES_ON))) return error;
    if (memcmp(m->detected_language, usual, sizeof usual)) return NULL;
    return "the model does not know this language; give a code such as de, or a locale";
}

const char *whisperlite_start(whisperlite_model *m, const whisperlite_options *options) {
    if (!m) return "there is no model";
    m->started = false;
    if (!options || !options->on_segment) return "the options need an on_segment callback";
    wl_set_cancelled(m->signature, false);
    m->options = *options;
    m->pending_count = m->offset = 0;
    m->needed_count = 1;
    *m->task = options->translate;
    *m->live = options->live;
    memset(m->state, 0, m->state_length * sizeof(float));
    const char *error = set_language(m, options->language);
    m->started = !error;
    return error;
}

const char *whisperlite_feed(whisperlite_model *m, const float *samples, size_t count) {
    if (!m || !m->started) return NOT_STARTED;
    const char *error = count && !samples ? "the samples are NULL" : NULL;
    for (size_t i = 0; i < count && !error; i++) {
        if (!isfinite(samples[i])) {
            error = "a sample is not a finite number";
            break;
        }
        m->pending[m->pending_count++] = samples[i];
        if (m->pending_count > WINDOW || i + 1 == count) error = run(m, GOES_ON);
    }
    m->started = !error;
    return error;
}

const char *whisperlite_finish(whisperlite_model *m) {
    if (!m || !m->started) return NOT_STARTED;
    m->started = false;
    return run(m, ENDED);
}

const char *whisperlite_transcribe(whisperlite_model *m, const float *samples, size_t count,
                                   const whisperlite_options *options) {
    const char *error = whisperlite_start(m, options);
    if (!error) error = whisperlite_feed(m, samples, count);
    return error ? error : whisperlite_finish(m);
}

const char *whisperlite_tentative(whisperlite_model *m, const char **text) {
    if (!text) return "there is no place for the text";
    *text = "";
    if (!m || !m->started) return NOT_STARTED;
    const char *error = call(m, TENTATIVE);
    m->started = !error;
    if (error) return error;
    spell(m->spelled, m->text, TEXT_BYTES);
    drop_broken_characters(m->spelled);
    *text = m->spelled;
    return NULL;
}

void whisperlite_cancel(whisperlite_model *m) {
    if (m) wl_set_cancelled(m->signature, true);
}

bool whisperlite_is_cancelled(const char *message) { return message == CANCELLED; }
