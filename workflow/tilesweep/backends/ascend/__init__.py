"""Huawei's Ascend NPUs, and the emulator of them."""
