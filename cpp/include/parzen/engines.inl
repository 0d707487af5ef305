// The one compiled copy of the engines, for a program that defines PARZEN_EXTERN_ENGINES to build faster.
#include "parzen/detail/engine/kernel_sum.hpp"

namespace parzen::detail {

template void KernelSum::evaluate<>(const LatticeEngine*, const Queries&, const Totals&, Writing, const AddRest&,
                                    double);
template void PairEngine::for_each_block<>(Engine, const Queries&, std::span<RowIndex>, double,
                                           const std::function<void(QueryBlock&)>&) const;
template std::span<RowIndex> SweepEngine::add<>(const Queries&, std::span<RowIndex>, const Totals&) const;
template void QueryBlock::visit<>(Rule&);

}  // namespace parzen::detail
