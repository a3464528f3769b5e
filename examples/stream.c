/* Transcribes audio as it arrives, with the library that streaming.py exports.
 *
 *   stream WEIGHTS FILE...
 *
 * A file or a pipe holds 16-bit samples at 16 kHz, without a header. Each gets a thread and a
 * context, and all share one copy of the weights. */
#include "librecognizer.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

constexpr int kChunk = 4000; /* 250 ms */
constexpr char kAlphabet[] = " abcdefghijklmnopqrstuvwxyz";
constexpr int64_t kBlank = sizeof kAlphabet - 1;

typedef struct {
  const recognizer_model *model;
  const char *path;
  pthread_t thread;
  /* Whether the letters are printed as they come, or else gathered in `text`. */
  bool isLive;
  char *text;
  size_t length;
  bool hasSucceeded;
} Stream;

static bool fail(const char *place, const char *cause) {
  fprintf(stderr, "error: %s: %s\n", place, cause);
  return false;
}

/* Makes the state that `source` has given the input of `step`, without a copy. */
static bool passState(const recognizer_context *source, recognizer_context *step) {
  static const char *const keys[] = {"state.audio", "state.h", "state.c"};
  rf_array array;
  for (size_t i = 0; i < sizeof keys / sizeof *keys; ++i)
    if (recognizer_get_output(source, keys[i], &array) != 0 ||
        recognizer_set_input(step, keys[i], &array) != 0)
      return false;
  return true;
}

/* Returns false after a failure of the library. */
static bool decode(recognizer_context *start, recognizer_context *step, FILE *audio, FILE *text) {
  if (recognizer_run(start) != 0 || !passState(start, step))
    return false;
  int16_t samples[kChunk];
  int64_t previous = kBlank;
  for (int64_t count; (count = (int64_t)fread(samples, sizeof *samples, kChunk, audio)) > 0;) {
    rf_array labels;
    if (recognizer_set_input(step, "audio", &(rf_array){"int16", 1, &count, samples}) != 0 ||
        recognizer_run(step) != 0 || recognizer_get_output(step, "labels", &labels) != 0 ||
        !passState(step, step))
      return false;
    for (int64_t frame = 0; frame < labels.shape[0]; ++frame) {
      int64_t label = ((const int64_t *)labels.data)[frame];
      if (label != previous && label != kBlank)
        fputc(kAlphabet[label], text);
      previous = label;
    }
    fflush(text);
  }
  return true;
}

static bool transcribe(const Stream *stream, FILE *text) {
  FILE *audio = fopen(stream->path, "rb");
  if (!audio)
    return fail(stream->path, strerror(errno));
  recognizer_context *start = recognizer_create_entry_context(stream->model, "start", 1);
  recognizer_context *step = recognizer_create_entry_context(stream->model, "step", 0);
  bool isDone = (start && step && decode(start, step, audio, text)) ||
                fail(stream->path, recognizer_last_error());
  if (ferror(audio))
    isDone = fail(stream->path, "cannot read it");
  recognizer_destroy_context(step);
  recognizer_destroy_context(start);
  fclose(audio);
  return isDone;
}

static void *serve(void *argument) {
  Stream *stream = argument;
  FILE *text = stream->isLive ? stdout : open_memstream(&stream->text, &stream->length);
  stream->hasSucceeded = text ? transcribe(stream, text) : fail(stream->path, strerror(errno));
  if (text && !stream->isLive)
    fclose(text);
  return nullptr;
}

int main(int argc, char **argv) {
  if (argc < 3) {
    fputs("Usage: stream WEIGHTS FILE...\n", stderr);
    return 2;
  }
  recognizer_model *model = recognizer_load_model(argv[1], 0);
  if (!model) {
    fprintf(stderr, "error: %s\n", recognizer_last_error());
    return 1;
  }
  int count = argc - 2, started = 0;
  Stream *streams = calloc(count, sizeof *streams);
  for (; streams && started < count; ++started) {
    streams[started] = (Stream){.model = model, .path = argv[started + 2], .isLive = count == 1};
    if (pthread_create(&streams[started].thread, nullptr, serve, &streams[started]) != 0)
      break;
  }
  bool hasSucceeded = started == count || fail(argv[started + 2], "cannot start a thread");
  for (Stream *stream = streams; stream != streams + started; ++stream) {
    pthread_join(stream->thread, nullptr);
    if (stream->hasSucceeded)
      puts(stream->text ? stream->text : "");
    hasSucceeded &= stream->hasSucceeded;
    free(stream->text);
  }
  free(streams);
  recognizer_release_model(model);
  return hasSucceeded ? 0 : 1;
}
