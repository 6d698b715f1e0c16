#include "trace.h"

#include "sizes.h"

namespace emu {

void Trace::Flush() {
  if (!out_.flush()) throw MakeFault(ACL_ERROR_RT_PARAM_INVALID, "the trace can't be written");
}

void Trace::Describe(const CopyNd2Nz& copy, Site site) {
  DescribeRows("DataCopy ND to NZ", site, copy.matrices * copy.rows, copy.row_bytes);
}

void Trace::Describe(const CopyIn& copy, Site site) {
  DescribeRows("DataCopy in", site, copy.rows, copy.row_bytes);
}

void Trace::Describe(const CopyOut& copy, Site site) {
  DescribeRows("DataCopy out", site, copy.rows, copy.row_bytes);
}

void Trace::Describe(const Fixpipe& fixpipe, Site site) {
  DescribeRows("Fixpipe", site, fixpipe.rows, GlobalRows(fixpipe).bytes);
}

void Trace::Describe(const LoadFractals& load, Site site) {
  out_ << "LoadData to " << load.dst.buffer << '\t' << site << "\tbytes=" << BytesOf(load);
}

void Trace::Describe(const LoadBias& load, Site site) {
  out_ << "DataCopy to the bias table\t" << site << "\tbytes=" << BytesOf(load);
}

void Trace::Describe(const Mmad& mmad, Site site) {
  out_ << "Mmad\t" << site << "\tm=" << mmad.m << "\tn=" << mmad.n << "\tk=" << mmad.k;
}

void Trace::Describe(const Elementwise& operation, Site site) {
  static const char* const kNames[] = {"Add",  "Mul", "Div",  "Adds", "Muls",
                                       "Axpy", "Exp", "Cast", "Copy", "Duplicate"};
  out_ << kNames[static_cast<int>(operation.kind)] << '\t' << site
       << "\telements=" << uint64_t{operation.count} * operation.repeats;
}

void Trace::Describe(const Broadcast& broadcast, Site site) {
  out_ << "Brcb\t" << site << "\tbytes=" << broadcast.repeats * kRepeatBytes;
}

void Trace::Describe(const TransposeBlocks& transpose, Site site) {
  out_ << "TransDataTo5HD\t" << site << "\tbytes=" << transpose.repeats * kFractalBytes;
}

void Trace::DescribeRows(const char* name, Site site, uint64_t rows, uint64_t row_bytes) {
  out_ << name << '\t' << site << "\tbytes=" << rows * row_bytes << "\trows=" << rows;
}

}  // namespace emu
