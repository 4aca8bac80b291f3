/* A client of the model's `serving_stream` signature, which docs/one-file.md describes. */
#include "whisperlite.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "litert.h"

enum {
    WINDOW = 30 * WHISPERLITE_SAMPLE_RATE,
    TEXT_BYTES = 4096,
    MOST_SEGMENTS = 224,
    CODE_BYTES = 4,
    MOST_TENSORS = 32,
    MOST_THREADS = 256,
    ALIGNMENT = 64,
};

static const char NO_MEMORY[] = "out of memory";
static const char WRONG_MODEL[] = "the model's serving_stream signature has other tensors than "
                                  "this program knows; export the model again";

/* A signature's inputs or its outputs, in LiteRT's order. The buffers wrap `data`. */
typedef struct {
    size_t count;
    const char *names[MOST_TENSORS];
    int types[MOST_TENSORS];
    size_t lengths[MOST_TENSORS];
    void *data[MOST_TENSORS];
    LiteRtTensorBuffer buffers[MOST_TENSORS];
} Tensors;

struct whisperlite_model {
    LiteRtEnvironment environment;
    LiteRtModel file;
    LiteRtOptions settings;
    LiteRtCompiledModel compiled;
    size_t signature;
    Tensors inputs, outputs;

    /* Into `inputs` and `outputs`. */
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
};

/* Checking the file. LiteRT 2.3.0 reads past the end of a model that is cut short, as by a broken
 * download. A model ends with its weights, so it is whole if every buffer lies inside it. */

typedef struct {
    FILE *file;
    bool failed;
} Flatbuffer;

static uint64_t number_at(Flatbuffer *f, uint64_t place, size_t size) {
    unsigned char bytes[8];
    uint64_t value = 0;
    f->failed = f->failed || fseek(f->file, (long)place, SEEK_SET) ||
                fread(bytes, 1, size, f->file) != size;
    while (!f->failed && size--) value = value << 8 | bytes[size];
    return value;
}

static uint64_t follow(Flatbuffer *f, uint64_t place) { return place + number_at(f, place, 4); }

/* Returns the place of a table's field, or 0 if the table lacks it. */
static uint64_t field(Flatbuffer *f, uint64_t table, unsigned index) {
    uint64_t layout = table - (uint64_t)(int32_t)number_at(f, table, 4), entry = 4 + 2 * index;
    uint64_t offset = entry < number_at(f, layout, 2) ? number_at(f, layout + entry, 2) : 0;
    return offset ? table + offset : 0;
}

static bool is_whole(FILE *file) {
    enum { TFL3 = 0x334C4654, MODEL_BUFFERS = 4, DATA = 0, OFFSET = 1, SIZE = 2 }; /* schema.fbs */
    Flatbuffer f = {file, false};
    if (number_at(&f, 4, 4) != TFL3) return false;
    uint64_t buffers = follow(&f, field(&f, follow(&f, 0), MODEL_BUFFERS));
    for (uint64_t i = number_at(&f, buffers, 4); i > 0 && !f.failed; i--) {
        uint64_t buffer = follow(&f, buffers + 4 * i), end = 1;
        uint64_t data = field(&f, buffer, DATA), offset = field(&f, buffer, OFFSET);
        if (data) end = follow(&f, follow(&f, data)) + 4;
        if (offset) end = number_at(&f, offset, 8) + number_at(&f, field(&f, buffer, SIZE), 8);
        number_at(&f, end - 1, 1);
    }
    return !f.failed;
}

/* Loading */

static const char *find_signature(whisperlite_model *m, LiteRtSignature *signature) {
    size_t count = 0;
    if (LiteRtGetNumModelSignatures(m->file, &count)) return WRONG_MODEL;
    for (m->signature = 0; m->signature < count; m->signature++) {
        const char *key;
        if (LiteRtGetModelSignature(m->file, m->signature, signature)) return WRONG_MODEL;
        if (LiteRtGetSignatureKey(*signature, &key)) return WRONG_MODEL;
        if (strcmp(key, "serving_stream") == 0) return NULL;
    }
    return "the model has no serving_stream signature; export it with --single-file --input audio";
}

/* LiteRT takes the CPU's settings as a line of TOML, which it then owns. */
static const char *set_threads(LiteRtOptions settings, int threads) {
    enum { SIZE = 32 };
    LiteRtOpaqueOptions cpu;
    char *line = malloc(SIZE);
    if (!line) return NO_MEMORY;
    snprintf(line, SIZE, "num_threads = %d\n", threads);
    if (LiteRtCreateOpaqueOptions("xnnpack", line, free, &cpu)) {
        free(line);
    } else if (LiteRtAddOpaqueOptions(settings, cpu)) {
        LiteRtDestroyOpaqueOptions(cpu);
    } else {
        return NULL;
    }
    return "LiteRT refused the number of threads";
}

static const char *compile(whisperlite_model *m, int threads) {
    if (LiteRtCreateOptions(&m->settings) ||
        LiteRtSetOptionsHardwareAccelerators(m->settings, kLiteRtHwAcceleratorCpu))
        return "LiteRT refused to run on the CPU";
    const char *error = set_threads(m->settings, threads);
    if (error) return error;
    if (LiteRtCreateCompiledModel(m->environment, m->file, m->settings, &m->compiled))
        return "LiteRT cannot compile the model; use the library of ai-edge-litert 2.3.0";
    return NULL;
}

static const char *add_tensor(Tensors *tensors, const char *name, LiteRtTensor tensor) {
    LiteRtRankedTensorType type;
    size_t length = 1, i = tensors->count;
    if (i == MOST_TENSORS || LiteRtGetRankedTensorType(tensor, &type)) return WRONG_MODEL;
    for (unsigned axis = 0; axis < type.layout.rank; axis++) {
        int32_t size = type.layout.dimensions[axis];
        if (size < 1 || (size_t)size > WINDOW / length) return WRONG_MODEL;
        length *= (size_t)size;
    }
    /* Both element types have four bytes. XNNPACK may read a little past a tensor's end. */
    size_t bytes = (length * 4 / ALIGNMENT + 2) * ALIGNMENT;
    if (!(tensors->data[i] = aligned_alloc(ALIGNMENT, bytes))) return NO_MEMORY;
    memset(tensors->data[i], 0, bytes);
    tensors->names[i] = name;
    tensors->types[i] = type.element_type;
    tensors->lengths[i] = length;
    tensors->count++;
    if (LiteRtCreateTensorBufferFromHostMemory(&type, tensors->data[i], bytes, NULL,
                                               &tensors->buffers[i]))
        return "LiteRT refused a tensor's buffer";
    return NULL;
}

static const char *add_tensors(whisperlite_model *m, LiteRtSignature signature) {
    size_t inputs, outputs;
    const char *name, *error = NULL;
    LiteRtTensor tensor;
    if (LiteRtGetNumSignatureInputs(signature, &inputs)) return WRONG_MODEL;
    if (LiteRtGetNumSignatureOutputs(signature, &outputs)) return WRONG_MODEL;
    for (size_t i = 0; i < inputs && !error; i++) {
        if (LiteRtGetSignatureInputName(signature, i, &name)) return WRONG_MODEL;
        if (LiteRtGetSignatureInputTensorByIndex(signature, i, &tensor)) return WRONG_MODEL;
        error = add_tensor(&m->inputs, name, tensor);
    }
    for (size_t i = 0; i < outputs && !error; i++) {
        if (LiteRtGetSignatureOutputName(signature, i, &name)) return WRONG_MODEL;
        if (LiteRtGetSignatureOutputTensorByIndex(signature, i, &tensor)) return WRONG_MODEL;
        error = add_tensor(&m->outputs, name, tensor);
    }
    return error;
}

/* Returns a tensor's number of elements, or 0 if there is none of this name. */
static size_t length_of(const Tensors *tensors, const char *name) {
    for (size_t i = 0; i < tensors->count; i++)
        if (strcmp(tensors->names[i], name) == 0) return tensors->lengths[i];
    return 0;
}

/* Returns a tensor's memory, or NULL unless it has this type and number of elements. */
static void *find(const Tensors *tensors, const char *name, int type, size_t length) {
    for (size_t i = 0; i < tensors->count; i++)
        if (strcmp(tensors->names[i], name) == 0)
            return tensors->types[i] == type && tensors->lengths[i] == length ? tensors->data[i]
                                                                              : NULL;
    return NULL;
}

static const char *bind_tensors(whisperlite_model *m) {
    const int floats = kLiteRtElementTypeFloat32, integers = kLiteRtElementTypeInt32;
    const Tensors *in = &m->inputs, *out = &m->outputs;
    m->state_length = length_of(in, "state");
    bool found = (m->audio = find(in, "audio", floats, WINDOW)) &&
                 (m->length = find(in, "length", integers, 1)) &&
                 (m->ended = find(in, "ended", integers, 1)) &&
                 (m->live = find(in, "live", integers, 1)) &&
                 (m->language = find(in, "language", integers, CODE_BYTES)) &&
                 (m->task = find(in, "task", integers, 1)) &&
                 (m->state = find(in, "state", floats, m->state_length)) &&
                 (m->next_state = find(out, "next_state", floats, m->state_length)) &&
                 (m->used = find(out, "used", integers, 1)) &&
                 (m->needed = find(out, "needed", integers, 1)) &&
                 (m->text = find(out, "text", integers, TEXT_BYTES)) &&
                 (m->segment_count = find(out, "segment_count", integers, 1)) &&
                 (m->segments = find(out, "segments", integers, 3 * MOST_SEGMENTS)) &&
                 (m->detected_language = find(out, "detected_language", integers, CODE_BYTES)) &&
                 (m->missed = find(out, "missed", integers, 2));
    return found ? NULL : WRONG_MODEL;
}

static const char *open_model(whisperlite_model *m, const char *path, int threads) {
    FILE *file = fopen(path, "rb");
    if (!file) return "the model file is missing, or may not be read";
    bool whole = is_whole(file);
    fclose(file);
    if (!whole) return "the model is not a whole .tflite file; copy or export it again";
    if (LiteRtCreateEnvironment(0, NULL, &m->environment)) return "LiteRT cannot start";
    if (LiteRtCreateModelFromFile(m->environment, path, &m->file))
        return "LiteRT cannot read the model";
    LiteRtSignature signature = NULL;
    const char *error = find_signature(m, &signature);
    if (!error) error = add_tensors(m, signature);
    if (!error) error = bind_tensors(m);
    return error ? error : compile(m, threads);
}

const char *whisperlite_load(const char *path, int threads, whisperlite_model **model) {
    if (model) *model = NULL;
    if (!path || !model) return "whisperlite_load needs a path and a place for the model";
    if (threads < 1 || threads > MOST_THREADS) return "the number of threads must be 1 to 256";
    whisperlite_model *m = calloc(1, sizeof *m);
    if (!m) return NO_MEMORY;
    const char *error = open_model(m, path, threads);
    if (error)
        whisperlite_free(m);
    else
        *model = m;
    return error;
}

static void free_tensors(Tensors *tensors) {
    for (size_t i = 0; i < tensors->count; i++) {
        if (tensors->buffers[i]) LiteRtDestroyTensorBuffer(tensors->buffers[i]);
        free(tensors->data[i]);
    }
}

void whisperlite_free(whisperlite_model *m) {
    if (!m) return;
    if (m->compiled) LiteRtDestroyCompiledModel(m->compiled);
    free_tensors(&m->inputs);
    free_tensors(&m->outputs);
    if (m->settings) LiteRtDestroyOptions(m->settings);
    if (m->file) LiteRtDestroyModel(m->file);
    if (m->environment) LiteRtDestroyEnvironment(m->environment);
    free(m);
}

/* Transcribing */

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
    char language[CODE_BYTES + 1];
    spell(language, m->detected_language, CODE_BYTES);
    whisperlite_segment segment = {
        .start = ((double)m->offset + span[0]) / WHISPERLITE_SAMPLE_RATE,
        .end = ((double)m->offset + span[1]) / WHISPERLITE_SAMPLE_RATE,
        .text = text,
        .language = language,
        .missed = missed,
    };
    m->options.on_segment(&segment, m->options.user);
}

static const char *report_segments(const whisperlite_model *m) {
    char text[TEXT_BYTES + 1];
    int32_t first = 0;
    if (*m->segment_count > MOST_SEGMENTS) return WRONG_MODEL;
    for (int32_t i = 0; i < *m->segment_count; i++) {
        const int32_t *row = m->segments + 3 * i;
        if (row[2] < first || row[2] > TEXT_BYTES) return WRONG_MODEL;
        spell(text, m->text + first, (size_t)(row[2] - first));
        drop_broken_characters(text);
        report(m, row, text, false);
        first = row[2];
    }
    if (m->missed[0] < m->missed[1]) report(m, m->missed, "", true);
    return NULL;
}

/* Runs the model once on the pending samples, and drops those that it used. */
static const char *step(whisperlite_model *m, bool ended) {
    size_t count = m->pending_count < WINDOW ? m->pending_count : WINDOW;
    memcpy(m->audio, m->pending, count * sizeof(float));
    memset(m->audio + count, 0, (WINDOW - count) * sizeof(float));
    *m->length = (int32_t)m->pending_count;
    *m->ended = ended;
    if (LiteRtRunCompiledModel(m->compiled, m->signature, m->inputs.count, m->inputs.buffers,
                               m->outputs.count, m->outputs.buffers))
        return "LiteRT failed to run the model";

    size_t used = (size_t)*m->used, needed = (size_t)*m->needed;
    bool is_stuck = used == 0 && (ended || needed <= m->pending_count);
    if (used > m->pending_count || needed > WINDOW + 1 || is_stuck) return WRONG_MODEL;
    const char *error = report_segments(m);
    memcpy(m->state, m->next_state, m->state_length * sizeof(float));
    m->pending_count -= used;
    memmove(m->pending, m->pending + used, m->pending_count * sizeof(float));
    m->offset += used;
    m->needed_count = needed;
    return error;
}

static const char *run(whisperlite_model *m, bool ended) {
    const char *error = NULL;
    while (!error && m->pending_count && (ended || m->pending_count >= m->needed_count))
        error = step(m, ended);
    return error;
}

/* Without audio, the model gives back a language's code only if it knows that language. */
static const char *set_language(whisperlite_model *m, const char *code) {
    static const char unknown[] = "the model does not know this language; give a code such as de";
    size_t length = code ? strlen(code) : 0;
    if (length > CODE_BYTES) return unknown;
    for (size_t i = 0; i < CODE_BYTES; i++) m->language[i] = i < length ? code[i] : 0;
    if (!length) return NULL;
    const char *error = step(m, false);
    if (error) return error;
    return memcmp(m->language, m->detected_language, CODE_BYTES * sizeof(int32_t)) ? unknown : NULL;
}

const char *whisperlite_start(whisperlite_model *m, const whisperlite_options *options) {
    if (!m) return "there is no model";
    m->started = false;
    if (!options || !options->on_segment) return "the options need an on_segment callback";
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
    if (!m || !m->started) return "no recording has been started";
    const char *error = count && !samples ? "the samples are NULL" : NULL;
    for (size_t i = 0; i < count && !error; i++) {
        if (!isfinite(samples[i])) {
            error = "a sample is not a finite number";
            break;
        }
        m->pending[m->pending_count++] = samples[i];
        if (m->pending_count > WINDOW || i + 1 == count) error = run(m, false);
    }
    m->started = !error;
    return error;
}

const char *whisperlite_finish(whisperlite_model *m) {
    if (!m || !m->started) return "no recording has been started";
    m->started = false;
    return run(m, true);
}

const char *whisperlite_transcribe(whisperlite_model *m, const float *samples, size_t count,
                                   const whisperlite_options *options) {
    const char *error = whisperlite_start(m, options);
    if (!error) error = whisperlite_feed(m, samples, count);
    return error ? error : whisperlite_finish(m);
}
