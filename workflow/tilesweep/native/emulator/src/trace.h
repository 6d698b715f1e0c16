// A file with a line for each data instruction, which tilesweep/measure/perfetto.py reads.
//
// Its fields have tabs between them: core, pipe, first cycle, last cycle, name, source line, and
// then sizes as key=value.
#pragma once

#include <cstdint>
#include <fstream>
#include <iomanip>

#include "fault.h"
#include "vector_unit.h"

namespace emu {

class Trace {
 public:
  // Instructions past the first `lines` are left out.
  Trace(const char* path, uint64_t lines) : out_(path), room_(lines) {
    out_ << std::fixed << std::setprecision(3);
  }

  template <class Data>
  void Add(const Data& operation, CoreId core, Pipe pipe, Site site, double start, double end) {
    if (room_ == 0) return;
    --room_;
    out_ << core << '\t' << pipe << '\t' << start << '\t' << end << '\t';
    Describe(operation, site);
    out_ << '\n';
  }

  // Throws a Fault if any line was lost.
  void Flush();

 private:
  void Describe(const CopyNd2Nz& copy, Site site);
  void Describe(const CopyIn& copy, Site site);
  void Describe(const CopyOut& copy, Site site);
  void Describe(const CopyLocal& copy, Site site);
  void Describe(const FillLocal& fill, Site site);
  void Describe(const Fixpipe& fixpipe, Site site);
  void Describe(const LoadFractals& load, Site site);
  void Describe(const LoadWindows& load, Site site) { Describe(load.grid, site); }
  void Describe(const LoadBias& load, Site site);
  void Describe(const Mmad& mmad, Site site);
  void Describe(const VectorInstruction& instruction, Site site);
  void DescribeRows(const char* name, Site site, uint64_t rows, uint64_t row_bytes);

  std::ofstream out_;
  uint64_t room_;
};

}  // namespace emu
