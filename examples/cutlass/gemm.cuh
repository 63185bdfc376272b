// D = f(A B'), where all matrices lie by rows, A is M x K and B is N x K.
#pragma once

#include <cutlass/cutlass.h>
#include <cutlass/epilogue/collective/collective_builder.hpp>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/group_array_problem_shape.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

using fp16 = cutlass::half_t;
using fp8 = cutlass::float_e4m3_t;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;

// `Choice` has the members that are used here.
template <typename Choice>
struct Assembled {
  using Input = typename Choice::Input;
  static constexpr int kInputsIn16Bytes = 16 / sizeof(Input);
  template <typename Layout>
  using Each = cute::conditional_t<Choice::kGrouped, Layout*, Layout>;

  using Epilogue = typename cutlass::epilogue::collective::CollectiveBuilder<
      typename Choice::Architecture, cutlass::arch::OpClassTensorOp, typename Choice::Tile,
      typename Choice::Cluster, cutlass::epilogue::collective::EpilogueTileAuto, float, float, fp16,
      Each<Rows>, 8, fp16, Each<Rows>, 8, typename Choice::EpilogueSchedule,
      typename Choice::Fusion>::CollectiveOp;
  using Mainloop = typename cutlass::gemm::collective::CollectiveBuilder<
      typename Choice::Architecture, cutlass::arch::OpClassTensorOp, Input, Each<Rows>,
      kInputsIn16Bytes, Input, Each<Columns>, kInputsIn16Bytes, float, typename Choice::Tile,
      typename Choice::Cluster,
      cutlass::gemm::collective::StageCountAutoCarveout<sizeof(typename Epilogue::SharedStorage)>,
      typename Choice::Schedule>::CollectiveOp;
  using Problem = cute::conditional_t<Choice::kGrouped,
                                      cutlass::gemm::GroupProblemShape<cute::Shape<int, int, int>>,
                                      cute::Shape<int, int, int, int>>;
  using Kernel = cutlass::gemm::kernel::GemmUniversal<Problem, Mainloop, Epilogue>;
};

// run.cu needs only the types.
#ifdef HOST_ONLY
#define DEFINE_GEMM(Choice) using Gemm = Assembled<Choice>::Kernel;
#else
#define DEFINE_GEMM(Choice)                                                                      \
  using Gemm = Assembled<Choice>::Kernel;                                                        \
  extern "C" __global__ __launch_bounds__(                                                       \
      Gemm::MaxThreadsPerBlock,                                                                  \
      Gemm::MinBlocksPerMultiprocessor) void gemm(const __grid_constant__ Gemm::Params params) { \
    extern __shared__ char shared[];                                                             \
    Gemm()(params, shared);                                                                      \
  }
#endif
