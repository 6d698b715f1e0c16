"""Laying out the archive that install.sh reads."""

import hashlib
import io
import tarfile
import time
from pathlib import Path

from packaging.utils import parse_wheel_filename

from offline.target import Target

INSTALLER = Path(__file__).with_name("install.sh")


def write_archive(
    folder: Path, target: Target, own: Path, pip: Path, dependencies: list[Path]
) -> Path:
    wheels = sorted([own, pip, *dependencies], key=lambda wheel: wheel.name)
    files = {
        "install.sh": INSTALLER.read_bytes(),
        "target.sh": _describe(target, pip).encode(),
        "requirements.txt": "".join(map(_requirement, wheels)).encode(),
        **{f"wheels/{wheel.name}": wheel.read_bytes() for wheel in wheels},
    }
    sums = [f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in files.items()]
    files["SHA256SUMS"] = "".join(sums).encode()

    name, version, _, _ = parse_wheel_filename(own.name)
    archive = folder / f"{name}-{version}-py{target.python}-{target.platform}.tar"
    _write_tar(archive, files)
    return archive


def _describe(target: Target, pip: Path) -> str:
    return (
        f"machine={target.machine}\n"
        f"glibc=2.{target.glibc}\n"
        f"python_version={target.python}\n"
        f"pip_wheel=wheels/{pip.name}\n"
    )


def _requirement(wheel: Path) -> str:
    name, version, _, _ = parse_wheel_filename(wheel.name)
    return f"{name}=={version} --hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}\n"


def _write_tar(archive: Path, files: dict[str, bytes]) -> None:
    """Not compressed, as wheels already are. An earlier archive stays until this one is whole."""
    archive.parent.mkdir(exist_ok=True)
    partial = archive.with_suffix(".partial")
    try:
        with tarfile.open(partial, "w") as tar:
            for name, data in files.items():
                member = tarfile.TarInfo(f"{archive.stem}/{name}")
                member.size = len(data)
                member.mtime = int(time.time())
                member.mode = 0o755 if name == INSTALLER.name else 0o644
                tar.addfile(member, io.BytesIO(data))
        partial.replace(archive)
    finally:
        partial.unlink(missing_ok=True)
