// An fp8 product for sm_100a, with tensor memory, or for sm_120a.
#include "gemm.cuh"

struct Choice {
  static constexpr bool kGrouped = false;
  using Architecture =
      cute::conditional_t<(__CUDA_ARCH__ >= 1200), cutlass::arch::Sm120, cutlass::arch::Sm100>;
  using Input = fp8;
  using Tile = cute::Shape<cute::_128, cute::_64, cute::_128>;
  using Cluster = cute::Shape<cute::_1, cute::_1, cute::_1>;
  using Schedule = cutlass::gemm::collective::KernelScheduleAuto;
  using EpilogueSchedule = cutlass::epilogue::collective::EpilogueScheduleAuto;
  using Fusion = cutlass::epilogue::fusion::LinearCombination<fp16, float>;
};

DEFINE_GEMM(Choice)
