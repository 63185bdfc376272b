// The symbol of an extern "C" kernel does not spell its parameters' types. That of
// __cubinet_type_of<decltype(kernel)> does, and NVRTC tells it.
template <class _Function>
__device__ char __cubinet_type_of;
