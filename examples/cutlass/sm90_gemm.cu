// With TMA, wgmma and a cluster of two blocks. INPUT is fp16 or fp8. ACTIVATION is silu, for
// D = silu(A B'), or gated_silu, for D = silu(A B') * C.
#include "gemm.cuh"

namespace fusion = cutlass::epilogue::fusion;
constexpr auto kNearest = cutlass::FloatRoundStyle::round_to_nearest;

template <typename Output>
using SiluAs =
    fusion::Sm90EVT<fusion::Sm90Compute<cutlass::epilogue::thread::SiLu, Output, float, kNearest>,
                    fusion::Sm90AccFetch>;
using silu = SiluAs<fp16>;
using gated_silu = fusion::Sm90EVT<fusion::Sm90Compute<cutlass::multiplies, fp16, float, kNearest>,
                                   SiluAs<float>, fusion::Sm90SrcFetch<fp16>>;

struct Choice {
  static constexpr bool kGrouped = false;
  using Architecture = cutlass::arch::Sm90;
  using Input = INPUT;
  using Tile = cute::Shape<cute::_128, cute::_128, cute::Int<128 / sizeof(Input)>>;
  using Cluster = cute::Shape<cute::_2, cute::_1, cute::_1>;
  using Schedule = cutlass::gemm::KernelTmaWarpSpecializedCooperative;
  using EpilogueSchedule = cutlass::epilogue::TmaWarpSpecializedCooperative;
  using Fusion = ACTIVATION;
};

DEFINE_GEMM(Choice)
