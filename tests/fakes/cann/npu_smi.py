"""`npu-smi info` for the stand-in cards: live workers, and whom the file `strangers` names."""

import os
from pathlib import Path


def main():
    folder = Path(os.environ["STANDIN_DIR"])
    # In a container, npu-smi has the host's ids.
    shift = int(os.environ.get("STANDIN_PID_SHIFT", 0))
    opened = [line.split()[1:] for line in (folder / "log").open() if line.startswith("open")]
    users = [(card, int(pid) + shift) for pid, card in opened if Path("/proc", pid).exists()]
    users += [(card, 4242) for card in (folder / "strangers").read_text().split()]

    print(f"| npu-smi 25.2.0      Version: {os.environ.get('STANDIN_DRIVER', '25.2.0')} |")
    print("| NPU   Name  | Health       | Power(W)  Temp(C) |")
    print("| Chip        | Bus-Id       | AICore(%) HBM-Usage(MB) |")
    for card in range(int(os.environ.get("STANDIN_CARDS", 2))):
        print(f"| {card}     910B3 | OK           | 90.0 40 |")
        print(f"| 0           | 0000:C{card}:00.0 | 0 3400 / 65536 |")
    print("| NPU   Chip  | Process id   | Process name | Process memory(MB) |")
    for card, pid in users:
        print(f"| {card}     0     | {pid} | python | 100 |")
