/* Prints the text of a WAV file. docs/c.md has the command that builds it. */
#define _POSIX_C_SOURCE 200809L

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "wav.h"
#include "whisperlite.h"

static const char USAGE[] =
    "usage: transcribe [options] MODEL.tflite AUDIO.wav\n"
    "  -l CODE  the language or locale, such as de or zh-TW (default: detect it)\n"
    "  -e       translate into English\n"
    "  -t       print each segment's times\n"
    "  -m       microphone: print each sentence as the speaker pauses\n"
    "  -p       print the seconds that are done on standard error\n"
    "  -j N     the number of threads (default: 2)\n"
    "AUDIO.wav is 16 kHz, and - reads it from standard input.\n";

static void print_segment(const whisperlite_segment *segment, void *with_times) {
    if (segment->missed) {
        fprintf(stderr, "warning: speech from %.1f to %.1f s gave no text\n", segment->start,
                segment->end);
        return;
    }
    if (*(bool *)with_times) printf("[%.2f --> %.2f] ", segment->start, segment->end);
    puts(segment->text + (segment->text[0] == ' '));
    fflush(stdout);
}

static void print_progress(double seconds, void *user) {
    (void)user;
    fprintf(stderr, "%.1f s done\n", seconds);
}

/* A file that is cut short still gives the text of what it has, before the error. */
static const char *transcribe(whisperlite_model *model, Wav *wav) {
    float samples[WHISPERLITE_SAMPLE_RATE / 10];
    const char *damage, *error;
    size_t count;
    do {
        damage = wav_read(wav, samples, sizeof samples / sizeof *samples, &count);
        error = whisperlite_feed(model, samples, count);
    } while (count && !damage && !error);
    if (!error) error = whisperlite_finish(model);
    return error ? error : damage;
}

/* Returns the exit status for what came of `subject`. */
static int status(const char *subject, const char *error) {
    if (error) fprintf(stderr, "error: %s: %s\n", subject, error);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    bool with_times = false, is_wrong = false;
    whisperlite_options options = {.on_segment = print_segment, .user = &with_times};
    int threads = 2;
    for (int flag; (flag = getopt(argc, argv, "l:etmpj:")) != -1;) {
        switch (flag) {
        case 'l': options.language = optarg; break;
        case 'e': options.translate = true; break;
        case 't': with_times = true; break;
        case 'm': options.live = true; break;
        case 'p': options.on_progress = print_progress; break;
        case 'j': threads = atoi(optarg); break;
        default: is_wrong = true;
        }
    }
    if (is_wrong || argc - optind != 2) {
        fputs(USAGE, stderr);
        return 2;
    }
    const char *model_path = argv[optind], *audio_path = argv[optind + 1];
    FILE *file = strcmp(audio_path, "-") ? fopen(audio_path, "rb") : stdin;
    if (!file) return status(audio_path, strerror(errno));

    Wav wav;
    whisperlite_model *model = NULL;
    int failed = status(audio_path, wav_open(&wav, file)) ||
                 status(model_path, whisperlite_load(model_path, threads, &model)) ||
                 status(model_path, whisperlite_start(model, &options)) ||
                 status(audio_path, transcribe(model, &wav)) ||
                 status("standard output", ferror(stdout) ? "it cannot be written" : NULL);
    whisperlite_free(model);
    fclose(file);
    return failed;
}
