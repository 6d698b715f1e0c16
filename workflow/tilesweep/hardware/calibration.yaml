# From `tilesweep calibrate --from-scratch`, fitted to 133 measured times in: tile_timings.csv, shape_timings.csv
# Held out: 34_*, 44_*, 52_*
# tilesweep's docs/model.md says what each constant means.

a2:
  launch_cycles: 9790
  mixed_launch_cycles: 12500
  hbm_efficiency: 0.989
  l2_read_bytes_per_core_cycle: 110
  l2_write_bytes_per_core_cycle: 77.6
  port_bytes_per_cycle: 202
  request_cycles: 3.12
  miss_cycles: 2.32
  miss_bytes_per_cycle: 398
  read_straddle_cycles: 9.58
  write_straddle_cycles: 10.2
  transfer_start_cycles: 40.5
  transfer_latency_cycles: 495
  hbm_latency_cycles: 1080
  fixpipe_elements_per_cycle: 60.7
  scalar_miss_cycles: 192
  issue_cycles: 16.7
  odd_rows_bytes_per_core_cycle: 16

a3:
  launch_cycles: 9790
  mixed_launch_cycles: 12500
  hbm_efficiency: 0.989
  l2_read_bytes_per_core_cycle: 110
  l2_write_bytes_per_core_cycle: 77.6
  port_bytes_per_cycle: 202
  request_cycles: 3.12
  miss_cycles: 2.32
  miss_bytes_per_cycle: 398
  read_straddle_cycles: 9.58
  write_straddle_cycles: 10.2
  transfer_start_cycles: 40.5
  transfer_latency_cycles: 495
  hbm_latency_cycles: 1080
  fixpipe_elements_per_cycle: 60.7
  scalar_miss_cycles: 192
  issue_cycles: 16.7
  odd_rows_bytes_per_core_cycle: 16

950:
  launch_cycles: 6870
  mixed_launch_cycles: 860
  hbm_efficiency: 0.961
  l2_read_bytes_per_core_cycle: 97.7
  l2_write_bytes_per_core_cycle: 92.6
  port_bytes_per_cycle: 266
  request_cycles: 0.667
  miss_cycles: 1.52
  miss_bytes_per_cycle: 488
  read_straddle_cycles: 1.4
  write_straddle_cycles: 9.36
  transfer_start_cycles: 52.8
  transfer_latency_cycles: 165
  hbm_latency_cycles: 614
  fixpipe_elements_per_cycle: 62.5
  scalar_miss_cycles: 140
  issue_cycles: 6
  odd_rows_bytes_per_core_cycle: 28
