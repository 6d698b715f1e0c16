# The four projections of one Llama 3 8B layer, for 16 tokens of decode.
#   tilesweep run --configfile config/examples/llama3-8b-decode.yaml
name: llama3-8b-decode
dtype: bf16
layout: rc  # torch.nn.Linear stores its weight as N x K.
shapes:
  - 16x6144x4096   # query, key and value
  - 16x4096x4096   # attention output
  - 16x28672x4096  # gate and up
  - 16x4096x14336  # down
budget: 16
