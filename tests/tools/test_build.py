import pytest


@pytest.mark.long
def test_the_wheels_are_the_targets_and_not_this_machines(checkout):
    checkout.depend_on(
        ["compiled[fast]", "for_windows ; sys_platform == 'win32'"],
        [
            "compiled==1.0 ; python_full_version < '3.30'",
            "compiled==2.0 ; python_full_version >= '3.30'",
            "dev-tool==1.0",
            "for-arm==1.0 ; platform_machine == 'aarch64'",
            "source-only==1.0",
        ],
    )
    requires = [
        "source-only ; extra == 'fast'",
        "dev-tool ; extra == 'dev'",
        "for-x86 ; platform_machine == 'x86_64'",
        "backport ; python_version < '3.30'",
    ]
    for version in ("1.0", "2.0", "3.0"):
        for tag in ("manylinux2014_aarch64", "manylinux_2_34_aarch64", "manylinux2014_x86_64"):
            checkout.add_wheel("compiled", version, f"cp330-cp330-{tag}", requires)
    checkout.add_sdist("source_only", "1.0", requires=["for-arm ; platform_machine == 'aarch64'"])
    checkout.add_wheel("for_arm", "1.0", requires=["compiled"])
    checkout.add_wheel("dev_tool", "1.0")

    bundle = checkout.unpacked("aarch64", "3.30")

    assert bundle.name == "tilesweep-1.0-py3.30-manylinux_2_28_aarch64"
    (pip,) = checkout.index.glob("pip-*")
    assert {wheel.name for wheel in (bundle / "wheels").iterdir()} == {
        "compiled-2.0-cp330-cp330-manylinux2014_aarch64.whl",
        "for_arm-1.0-py3-none-any.whl",
        "source_only-1.0-py3-none-any.whl",
        "tilesweep-1.0-py3-none-any.whl",
        pip.name,
    }


@pytest.mark.long
def test_every_package_without_a_wheel_is_named_with_its_reason(checkout):
    names = ["new_glibc", "other_cpu", "c_source", "bad_source", "old_python"]
    checkout.depend_on(names, [f"{name}==1.0" for name in names])
    checkout.add_wheel("new_glibc", "1.0", "cp330-cp330-manylinux_2_39_aarch64")
    checkout.add_wheel("new_glibc", "1.0", "cp330-cp330-manylinux_2_34_aarch64")
    checkout.add_wheel("other_cpu", "1.0", "cp330-cp330-manylinux2014_x86_64")
    checkout.add_sdist("other_cpu", "1.0", builds=False)
    checkout.add_sdist("c_source", "1.0", "cp311-cp311-linux_x86_64")
    checkout.add_sdist("bad_source", "1.0", builds=False)
    checkout.add_wheel("old_python", "1.0", metadata="Requires-Python: <3.30\n")

    lines = checkout.refusal("manylinux_2_31_aarch64", "3.30").splitlines()

    reasons = {line.partition("==1.0 ")[0]: line for line in lines}
    assert "use PLATFORM=manylinux_2_34_aarch64" in reasons["new-glibc"]
    assert "is compiled, and has no wheel for manylinux_2_31_aarch64" in reasons["other-cpu"]
    assert "is compiled, and has no wheel for manylinux_2_31_aarch64" in reasons["c-source"]
    assert "none could be built from its source" in reasons["bad-source"]
    assert "does not support Python 3.30" in reasons["old-python"]


@pytest.mark.parametrize(
    ("platform", "python", "message"),
    [
        ("arm", "3.11", "Bad PLATFORM 'arm': expected aarch64, x86_64"),
        ("musllinux_1_2_aarch64", "3.11", "Bad PLATFORM"),
        ("aarch64", "311", "Bad PYTHON_VERSION '311': expected two numbers"),
        ("aarch64", "3.9", "needs Python >=3.11"),
    ],
)
def test_a_bad_target_is_refused(checkout, platform, python, message):
    checkout.depend_on([], [])
    assert message in checkout.refusal(platform, python)


@pytest.mark.parametrize("lock", ["", "plain==1.0", "plain>=2", "what is this"])
def test_a_stale_or_broken_lock_is_refused(checkout, lock):
    checkout.depend_on(["plain>=2"], [lock])
    assert "Run 'make lock'" in checkout.refusal()


def test_no_index_is_told_from_no_wheel(checkout):
    checkout.depend_on(["plain"], ["plain==1.0"])
    next(checkout.index.glob("pip-*")).unlink()
    assert "reaches a package index" in checkout.refusal()
