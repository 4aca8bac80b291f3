#define _POSIX_C_SOURCE 200809L

#include "signature.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "litert.h"
#include "model_file.h"

enum { MOST_TENSORS = 64, MOST_ELEMENTS = 1 << 20, MOST_THREADS = 256, ALIGNMENT = 64 };

struct wl_signature {
    LiteRtEnvironment environment;
    LiteRtModel model;
    LiteRtOptions settings;
    LiteRtCompiledModel compiled;
    size_t index;
    atomic_bool cancelled;

    /* The inputs and then the outputs, in LiteRT's order. The buffers wrap the tensors' memory. */
    size_t count, inputs;
    const char *names[MOST_TENSORS];
    wl_tensor tensors[MOST_TENSORS];
    LiteRtTensorBuffer buffers[MOST_TENSORS];
};

static const char *find_stream(wl_signature *s, LiteRtSignature *signature) {
    size_t count = 0;
    if (LiteRtGetNumModelSignatures(s->model, &count)) return WL_WRONG_MODEL;
    for (s->index = 0; s->index < count; s->index++) {
        const char *key;
        if (LiteRtGetModelSignature(s->model, s->index, signature)) return WL_WRONG_MODEL;
        if (LiteRtGetSignatureKey(*signature, &key)) return WL_WRONG_MODEL;
        if (strcmp(key, "serving_stream") == 0) return NULL;
    }
    return "the model has no serving_stream signature; export it with --single-file --input audio";
}

static const char *add_tensor(wl_signature *s, const char *name, LiteRtTensor tensor) {
    LiteRtRankedTensorType type;
    size_t length = 1, i = s->count;
    if (i == MOST_TENSORS || LiteRtGetRankedTensorType(tensor, &type)) return WL_WRONG_MODEL;
    bool is_float = type.element_type == kLiteRtElementTypeFloat32;
    if (!is_float && type.element_type != kLiteRtElementTypeInt32) return WL_WRONG_MODEL;
    for (unsigned axis = 0; axis < type.layout.rank; axis++) {
        int32_t size = type.layout.dimensions[axis];
        if (size < 1 || (size_t)size > MOST_ELEMENTS / length) return WL_WRONG_MODEL;
        length *= (size_t)size;
    }
    /* Both element types have four bytes. XNNPACK may read a little past a tensor's end. */
    size_t bytes = (length * 4 / ALIGNMENT + 2) * ALIGNMENT;
    void *data;
    if (posix_memalign(&data, ALIGNMENT, bytes)) return WL_NO_MEMORY;
    s->tensors[i] = (wl_tensor){memset(data, 0, bytes), length, type.layout.rank, is_float};
    s->names[i] = name;
    s->count++;
    if (LiteRtCreateTensorBufferFromHostMemory(&type, data, bytes, NULL, &s->buffers[i]))
        return "LiteRT refused a tensor's buffer";
    return NULL;
}

static const char *add_tensors(wl_signature *s, LiteRtSignature signature) {
    size_t outputs;
    const char *name, *error = NULL;
    LiteRtTensor tensor;
    if (LiteRtGetNumSignatureInputs(signature, &s->inputs)) return WL_WRONG_MODEL;
    if (LiteRtGetNumSignatureOutputs(signature, &outputs)) return WL_WRONG_MODEL;
    for (size_t i = 0; i < s->inputs && !error; i++) {
        if (LiteRtGetSignatureInputName(signature, i, &name)) return WL_WRONG_MODEL;
        if (LiteRtGetSignatureInputTensorByIndex(signature, i, &tensor)) return WL_WRONG_MODEL;
        error = add_tensor(s, name, tensor);
    }
    for (size_t i = 0; i < outputs && !error; i++) {
        if (LiteRtGetSignatureOutputName(signature, i, &name)) return WL_WRONG_MODEL;
        if (LiteRtGetSignatureOutputTensorByIndex(signature, i, &tensor)) return WL_WRONG_MODEL;
        error = add_tensor(s, name, tensor);
    }
    return error;
}

/* LiteRT takes the CPU's settings as a line of TOML, which it then owns. */
static const char *set_threads(LiteRtOptions settings, int threads) {
    enum { SIZE = 32 };
    LiteRtOpaqueOptions cpu;
    char *line = malloc(SIZE);
    if (!line) return WL_NO_MEMORY;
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

static bool should_stop(void *signature) { return wl_is_cancelled(signature); }

static const char *compile(wl_signature *s, int threads) {
    if (LiteRtCreateOptions(&s->settings) ||
        LiteRtSetOptionsHardwareAccelerators(s->settings, kLiteRtHwAcceleratorCpu))
        return "LiteRT refused to run on the CPU";
    const char *error = set_threads(s->settings, threads);
    if (error) return error;
    if (LiteRtCreateCompiledModel(s->environment, s->model, s->settings, &s->compiled) ||
        LiteRtSetCompiledModelCancellationFunction(s->compiled, s, should_stop))
        return "LiteRT cannot compile the model; use the library of ai-edge-litert 2.3 or 2.4";
    return NULL;
}

const char *wl_open(const void *model, size_t size, int threads, wl_signature **opened) {
    wl_signature *s = *opened = calloc(1, sizeof *s);
    if (!s) return WL_NO_MEMORY;
    if (threads < 1 || threads > MOST_THREADS) return "the number of threads must be 1 to 256";
    if ((uintptr_t)model % 4) return "the model must start at a multiple of 4 bytes";
    if (!model || !wl_is_whole_model(model, size))
        return "the model is not a whole .tflite file; copy or export it again";
    if (LiteRtCreateEnvironment(0, NULL, &s->environment)) return "LiteRT cannot start";
    if (LiteRtCreateModelFromBuffer(s->environment, model, size, &s->model))
        return "LiteRT cannot read the model";
    LiteRtSignature signature = NULL;
    const char *error = find_stream(s, &signature);
    if (!error) error = add_tensors(s, signature);
    return error ? error : compile(s, threads);
}

void wl_close(wl_signature *s) {
    if (!s) return;
    if (s->compiled) LiteRtDestroyCompiledModel(s->compiled);
    for (size_t i = 0; i < s->count; i++) {
        if (s->buffers[i]) LiteRtDestroyTensorBuffer(s->buffers[i]);
        free(s->tensors[i].data);
    }
    if (s->settings) LiteRtDestroyOptions(s->settings);
    if (s->model) LiteRtDestroyModel(s->model);
    if (s->environment) LiteRtDestroyEnvironment(s->environment);
    free(s);
}

const wl_tensor *wl_find(const wl_signature *s, const char *name) {
    for (size_t i = 0; i < s->count; i++)
        if (strcmp(s->names[i], name) == 0) return &s->tensors[i];
    return NULL;
}

bool wl_run(wl_signature *s) {
    return !LiteRtRunCompiledModel(s->compiled, s->index, s->inputs, s->buffers,
                                   s->count - s->inputs, s->buffers + s->inputs);
}

void wl_set_cancelled(wl_signature *s, bool cancelled) { s->cancelled = cancelled; }

bool wl_is_cancelled(const wl_signature *s) { return s->cancelled; }
