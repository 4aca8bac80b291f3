/* Uses the C library as an app would: library SCENARIO MODEL SAMPLES [OFFSET SIZE]
 * SAMPLES is a file of float32. Each callback prints a line. */
#define _POSIX_C_SOURCE 200809L

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <whisperlite.h>

static void check(const char *error) {
    if (!error) return;
    printf("error\t%s\n", error);
    fflush(stdout);
    _exit(1);
}

static void *read_whole(const char *path, size_t *size) {
    FILE *file = fopen(path, "rb");
    fseek(file, 0, SEEK_END);
    void *data = malloc(*size = (size_t)ftell(file));
    rewind(file);
    check(fread(data, 1, *size, file) == *size ? NULL : path);
    fclose(file);
    return data;
}

static void on_segment(const whisperlite_segment *segment, void *user) {
    (void)user;
    printf("segment\t%s\n", segment->text);
}

static void on_progress(double seconds, void *user) {
    (void)user;
    printf("progress\t%f\n", seconds);
}

static double cpu_seconds(void) { return (double)clock() / CLOCKS_PER_SEC; }

static double cancel_at;

static void *cancel_later(void *model) {
    while (cpu_seconds() < cancel_at) nanosleep(&(struct timespec){0, 1000000}, NULL);
    whisperlite_cancel(model);
    return NULL;
}

int main(int argc, char **argv) {
    (void)argc;
    const char *scenario = argv[1];
    size_t size, count;
    float *samples = read_whole(argv[3], &count);
    count /= sizeof(float);
    check(strcmp(whisperlite_version(), WHISPERLITE_VERSION) ? "another version" : NULL);

    void *bytes = NULL;
    whisperlite_model *model;
    if (strcmp(scenario, "memory") == 0) {
        bytes = read_whole(argv[2], &size);
        check(whisperlite_load_memory(bytes, size, 1, &model));
    } else if (strcmp(scenario, "descriptor") == 0) {
        int fd = open(argv[2], O_RDONLY);
        check(whisperlite_load_fd(fd, atol(argv[4]), (size_t)atol(argv[5]), 1, &model));
        close(fd);
    } else {
        check(whisperlite_load(argv[2], 1, &model));
    }

    whisperlite_options options = {.on_segment = on_segment, .on_progress = on_progress};
    if (strcmp(scenario, "tentative") == 0) {
        options.live = true;
        check(whisperlite_start(model, &options));
        for (size_t fed = 0, part = 2 * WHISPERLITE_SAMPLE_RATE; fed < count; fed += part) {
            const char *text;
            check(whisperlite_feed(model, samples + fed, count - fed < part ? count - fed : part));
            check(whisperlite_tentative(model, &text));
            printf("tentative\t%s\n", text);
        }
        check(whisperlite_finish(model));
    } else {
        double start = cpu_seconds();
        check(whisperlite_transcribe(model, samples, count, &options));
        double whole = cpu_seconds() - start;
        /* In the voice detector or the encoder, and in the decoder's loop. */
        for (int fifths = 1; strcmp(scenario, "cancel") == 0 && fifths < 4; fifths += 2) {
            pthread_t thread;
            check(whisperlite_start(model, &options));
            check(whisperlite_feed(model, samples, count));
            cancel_at = cpu_seconds() + whole * fifths / 8;
            pthread_create(&thread, NULL, cancel_later, model);
            printf("cancelled\t%d\n", whisperlite_is_cancelled(whisperlite_finish(model)));
            pthread_join(thread, NULL);
            check(whisperlite_transcribe(model, samples, count, &options));
        }
    }
    whisperlite_free(model);
    free(bytes);
    free(samples);
}
