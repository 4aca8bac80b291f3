#define _DEFAULT_SOURCE
#define _FILE_OFFSET_BITS 64

#include "model_file.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static size_t mapped_size(const wl_mapping *m) {
    return (size_t)(m->data - (const unsigned char *)m->pages) + m->size;
}

const char *wl_map(int fd, int64_t offset, size_t size, wl_mapping *mapping) {
    struct stat status;
    if (fstat(fd, &status) || !S_ISREG(status.st_mode)) return "the model is not in a regular file";
    if (offset < 0 || offset >= status.st_size || size > (uint64_t)(status.st_size - offset))
        return "the model is not a whole .tflite file, as the file ends too soon";
    if (!size) size = (size_t)(status.st_size - offset);
    int64_t before = offset % sysconf(_SC_PAGESIZE);
    void *pages = mmap(NULL, (size_t)before + size, PROT_READ, MAP_SHARED, fd, offset - before);
    if (pages == MAP_FAILED) return "the model's file cannot be mapped into memory";
    *mapping = (wl_mapping){pages, (unsigned char *)pages + before, size};
    return NULL;
}

void wl_release(const wl_mapping *m) { madvise(m->pages, mapped_size(m), MADV_DONTNEED); }

void wl_unmap(const wl_mapping *m) {
    if (m->pages) munmap(m->pages, mapped_size(m));
}

/* LiteRT 2.3.0 reads past the end of a model that is cut short, as by a broken download. A model
 * ends with its weights, so it is whole if every buffer lies inside it. */

typedef struct {
    const unsigned char *data;
    size_t size;
    bool failed;
} Flatbuffer;

static uint64_t number_at(Flatbuffer *f, uint64_t place, size_t size) {
    uint64_t value = 0;
    f->failed = f->failed || place > f->size || size > f->size - place;
    while (!f->failed && size--) value = value << 8 | f->data[place + size];
    return value;
}

static uint64_t follow(Flatbuffer *f, uint64_t place) { return place + number_at(f, place, 4); }

/* Returns the place of a table's field, or 0 if the table lacks it. */
static uint64_t field(Flatbuffer *f, uint64_t table, unsigned index) {
    uint64_t layout = table - (uint64_t)(int32_t)number_at(f, table, 4), entry = 4 + 2 * index;
    uint64_t offset = entry < number_at(f, layout, 2) ? number_at(f, layout + entry, 2) : 0;
    return offset ? table + offset : 0;
}

bool wl_is_whole_model(const void *bytes, size_t size) {
    enum { TFL3 = 0x334C4654, MODEL_BUFFERS = 4, DATA = 0, OFFSET = 1, SIZE = 2 }; /* schema.fbs */
    Flatbuffer f = {bytes, size, false};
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
