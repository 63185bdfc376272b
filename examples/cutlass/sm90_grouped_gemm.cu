// Several products of different shapes in one launch, as a mixture of experts needs.
#include "gemm.cuh"

struct Choice {
  static constexpr bool kGrouped = true;
  using Architecture = cutlass::arch::Sm90;
  using Input = fp16;
  using Tile = cute::Shape<cute::_128, cute::_128, cute::_64>;
  using Cluster = cute::Shape<cute::_1, cute::_2, cute::_1>;
  using Schedule = cutlass::gemm::KernelPtrArrayTmaWarpSpecializedCooperative;
  using EpilogueSchedule = cutlass::epilogue::PtrArrayTmaWarpSpecializedCooperative;
  using Fusion = cutlass::epilogue::fusion::LinearCombination<fp16, float>;
};

DEFINE_GEMM(Choice)
