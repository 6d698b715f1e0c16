def get_npu_format(tensor):
    return tensor.format
