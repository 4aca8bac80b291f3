/* A model's `serving_stream` signature, compiled by LiteRT, with memory for each of its tensors.
 * A function that can fail returns NULL or a constant message. */
#ifndef WHISPERLITE_SIGNATURE_H
#define WHISPERLITE_SIGNATURE_H

#include <stdbool.h>
#include <stddef.h>

#define WL_NO_MEMORY "out of memory"
#define WL_WRONG_MODEL                                                                             \
    "the model's serving_stream signature has other tensors than this library knows; export the "  \
    "model again"

typedef struct wl_signature wl_signature;

/* `data` has `length` elements, which are float32 or int32. */
typedef struct {
    void *data;
    size_t length;
    unsigned rank;
    bool is_float;
} wl_tensor;

/* The model's bytes must outlive the signature. Close it also after a failure. */
const char *wl_open(const void *model, size_t size, int threads, wl_signature **signature);
void wl_close(wl_signature *signature);

/* Returns the input or output of this name, or NULL. */
const wl_tensor *wl_find(const wl_signature *signature, const char *name);

/* Returns whether it ran to its end. */
bool wl_run(wl_signature *signature);

/* While this is set, a run stops before its next op. Any thread may set it. */
void wl_set_cancelled(wl_signature *signature, bool cancelled);
bool wl_is_cancelled(const wl_signature *signature);

#endif
