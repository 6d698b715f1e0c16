// Asks an export's dispatch header, and its table of pp_matmul's tilings if it has one.
//
// In:  untuned op dtype out_dtype layout batch m n k groups
// Out: the kernel or why there is none | its run-time arguments | the table's tiling, if any.
#include <iostream>

#include "stand_ins.h"
#include "tilesweep_dispatch.h"

int main() {
  tilesweep_problem p{};
  for (int untuned, op, dtype, out_dtype, layout;
       std::cin >> untuned >> op >> dtype >> out_dtype >> layout;) {
    p = {tilesweep_op(op),
         tilesweep_dtype(dtype),
         tilesweep_dtype(out_dtype),
         tilesweep_layout(layout),
         0,
         0,
         0,
         0,
         0,
         nullptr};
    std::cin >> p.batch >> p.m >> p.n >> p.k >> p.groups;
    const tilesweep::Choice choice = tilesweep::Select(p, tilesweep_untuned(untuned));
    std::cout << (choice.kernel ? choice.kernel->name : choice.declined) << '|';
    const std::vector<int64_t> shape = tilesweep::ShapeOf(p, choice.tuned);
    for (size_t i = 5 + p.groups; choice.kernel && i < shape.size(); ++i) {
      std::cout << ' ' << shape[i];
    }
    std::cout << '|';
#ifdef TILESWEEP_TILINGS_PP_MATMUL_H
    namespace table = tilesweep_pp_matmul;
    const table::Problem wanted = {table::Op(op),
                                   table::DType(dtype),
                                   table::DType(out_dtype),
                                   table::Layout(layout),
                                   p.batch,
                                   p.m,
                                   p.n,
                                   p.k};
    if (Tiling tiling{}; table::Find(wanted, tiling)) Print(tiling);
#endif
    std::cout << '\n';
  }
}
