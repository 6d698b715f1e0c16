# Every tile that msTuner builds for CATLASS's basic matmul. Needs $CATLASS_HOME.
#   tilesweep run --configfile config/examples/mstuner-basic.yaml
name: mstuner-basic
families: 00_basic_matmul
space: mstuner
search: exhaustive
shapes: 256x512x1024
