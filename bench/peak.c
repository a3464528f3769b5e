// Multiply-adds that touch no memory, and reads that do nothing else, on the widest vectors.

// Enough independent sums to fill the pipelines, and few enough to stay in registers.
#if defined(__AVX512F__)
enum { kBytes = 64, kSums = 24 };
#elif defined(__AVX__)
enum { kBytes = 32, kSums = 12 };
#else
enum { kBytes = 16, kSums = 24 };
#endif
typedef float Vector __attribute__((vector_size(kBytes)));

// Gives the number of floating-point operations that it did.
double rf_multiply_and_add(long steps, float factor, float term) {
  Vector sums[kSums];
#pragma GCC unroll 24
  for (int i = 0; i < kSums; ++i)
    sums[i] = (Vector){0} + (float)i;
  for (long step = 0; step < steps; ++step) {
#pragma GCC unroll 24
    for (int i = 0; i < kSums; ++i)
      sums[i] = sums[i] * factor + term;
  }
  volatile Vector result;
#pragma GCC unroll 24
  for (int i = 0; i < kSums; ++i)
    result = sums[i];
  return 2.0 * (double)steps * kSums * sizeof(result) / sizeof(float);
}

// Reads `bytes` from an aligned address. Several streams keep more cache lines in flight than one.
void rf_read_memory(const Vector *data, long bytes) {
  enum { kStreams = 8, kAhead = 1024 / kBytes };
  long length = bytes / kBytes / kStreams;
  Vector sums[kStreams] = {0};
  for (long i = 0; i < length; ++i) {
#pragma GCC unroll 8
    for (int stream = 0; stream < kStreams; ++stream) {
      __builtin_prefetch(data + stream * length + i + kAhead);
      sums[stream] += data[stream * length + i];
    }
  }
  volatile Vector result;
  for (int stream = 0; stream < kStreams; ++stream)
    result = sums[stream];
}
