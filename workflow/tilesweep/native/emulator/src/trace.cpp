#include "trace.h"

#include "sizes.h"

namespace emu {

void Trace::Flush() {
  if (!out_.flush()) throw MakeFault(ACL_ERROR_RT_PARAM_INVALID, "the trace can't be written");
}

void Trace::Describe(const CopyNd2Nz& copy, Site site) {
  DescribeRows(copy.transposed_bytes ? "DataCopy DN to NZ" : "DataCopy ND to NZ", site,
               copy.matrices * copy.rows, copy.row_bytes);
}

void Trace::Describe(const CopyIn& copy, Site site) {
  DescribeRows("DataCopy in", site, copy.rows, copy.row_bytes);
}

void Trace::Describe(const CopyOut& copy, Site site) {
  DescribeRows("DataCopy out", site, copy.rows, copy.row_bytes);
}

void Trace::Describe(const CopyLocal& copy, Site site) {
  out_ << (HoldsMxScales(copy.dst.buffer) ? "LoadData to " : "DataCopy to ") << copy.dst.buffer;
  DescribeRows("", site, copy.rows, copy.row_bytes);
}

void Trace::Describe(const FillLocal& fill, Site site) {
  DescribeRows("Fill", site, fill.rows, fill.row_bytes);
}

void Trace::Describe(const Fixpipe& fixpipe, Site site) {
  DescribeRows("Fixpipe", site, GlobalRows(fixpipe).count, GlobalRows(fixpipe).bytes);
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

void Trace::Describe(const VectorInstruction& instruction, Site site) {
  DescribeVector(instruction, site, out_);
}

void Trace::DescribeRows(const char* name, Site site, uint64_t rows, uint64_t row_bytes) {
  out_ << name << '\t' << site << "\tbytes=" << rows * row_bytes << "\trows=" << rows;
}

}  // namespace emu
