"""What the stages that run kernels share."""
