// Each function returns NULL, or the text of an error.
#include <cubinet/runtime_c.h>

#define EXPORT __attribute__((visibility("default")))

static cubinet_kernel* scale;

EXPORT const char* Load(const char* bundle, const char* public_key) {
  cubinet_loader* loader = NULL;
  const int failed =
      cubinet_loader_create(NULL, &loader) || cubinet_loader_trust(loader, public_key) ||
      cubinet_loader_add_file(loader, bundle) || cubinet_loader_get(loader, "scale", &scale);
  cubinet_loader_release(loader);
  return failed ? cubinet_last_error() : NULL;
}

// `count` is that of groups of four. A real operation would take a tensor that is on the GPU
// already.
EXPORT const char* Scale(float* host, uint32_t count, float factor) {
  const size_t size = 4 * sizeof(float) * count;
  void* device = NULL;
  const void* const values[] = {(const void*)&device, &count, &factor};
  const cubinet_type types[] = {
      {.size = sizeof device}, {.size = sizeof count}, {.size = sizeof factor}};
  const cubinet_launch_config config = cubinet_launch_config_1d((count + 255) / 256, 256);
  const int failed =
      cubinet_memory_allocate(size, &device) || cubinet_memory_copy(device, host, size) ||
      cubinet_launch(scale, &config, values, types, 3) || cubinet_memory_copy(host, device, size);
  cubinet_memory_free(device);
  return failed ? cubinet_last_error() : NULL;
}
