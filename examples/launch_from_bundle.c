// Launches saxpy with no toolkit, server or writable disk:
//   cubinet build examples/kernels.toml -o kernels.bundle
//   build/bin/launch_from_bundle kernels.bundle
#include <cubinet/runtime_c.h>
#include <stdio.h>

int main(int argc, char** argv) {
  cubinet_loader* loader = NULL;
  cubinet_kernel* saxpy = NULL;
  float host[] = {1, 2, 3, 4};
  const int n = 4;
  const float a = 10;
  void* x = NULL;
  const void* const values[] = {&n, &a, (const void*)&x, (const void*)&x};
  const cubinet_type types[] = {
      {.size = sizeof n}, {.size = sizeof a}, {.size = sizeof x}, {.size = sizeof x}};
  const cubinet_launch_config config = cubinet_launch_config_1d(1, n);

  const int failed =
      cubinet_loader_create(NULL, &loader) ||
      cubinet_loader_add_file(loader, argc > 1 ? argv[1] : "kernels.bundle") ||
      cubinet_loader_get(loader, "saxpy", &saxpy) || cubinet_memory_allocate(sizeof host, &x) ||
      cubinet_memory_copy(x, host, sizeof host) ||
      cubinet_launch(saxpy, &config, values, types, 4) || cubinet_memory_copy(host, x, sizeof host);
  if (failed) fprintf(stderr, "%s\n", cubinet_last_error());
  for (int i = 0; i < n && !failed; ++i) printf("%g\n", host[i]);  // 11 22 33 44

  cubinet_memory_free(x);
  cubinet_kernel_release(saxpy);
  cubinet_loader_release(loader);
  return failed;
}
