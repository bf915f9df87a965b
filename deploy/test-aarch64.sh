#!/bin/sh
# Runs the station's tests on an emulated Cortex-A72 (a Raspberry Pi 4's core), against the wheel and
# the aarch64 builds of its dependencies. Arguments go to pytest, in place of the usual selection.
#
# Needs Debian 12 with qemu-user-static and mosquitto, and no root. Downloads are kept in
# build/aarch64, or in $FOREBAY_AARCH64.
set -eu
cd "$(dirname "$0")/.."
work=$(realpath -m "${FOREBAY_AARCH64:-build/aarch64}")
root=$work/root

command -v qemu-aarch64-static >/dev/null || {
    echo "qemu is missing: sudo apt-get install qemu-user-static" >&2
    exit 1
}

# apt keeps its lists and downloads in our folder, so the machine's own packages are not involved.
arm_apt() {
    apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures::=arm64 -o Debug::NoLocking=1 \
        -o Dir::State="$work/apt" -o Dir::State::status="$work/apt/status" \
        -o Dir::Cache="$work/apt" "$@"
}

if [ ! -e "$root/proc/cpuinfo" ]; then
    mkdir -p "$work/apt/lists/partial" "$work/apt/archives/partial" "$root/proc"
    : >"$work/apt/status"
    arm_apt update
    arm_apt install --download-only --no-install-recommends python3 libstdc++6
    for package in "$work"/apt/archives/*.deb; do dpkg -x "$package" "$root"; done
    # ONNX Runtime crashes on import unless this file describes Arm cores.
    for core in $(seq 0 $(($(nproc --all) - 1))); do
        printf '%s\t: %s\n' processor "$core" Features "fp asimd evtstrm crc32 cpuid" \
            "CPU implementer" 0x41 "CPU architecture" 8 "CPU variant" 0x0 "CPU part" 0xd08
        echo
    done >"$root/proc/cpuinfo"
fi

arm_pip() {
    python3 -m pip install --quiet --no-warn-conflicts --only-binary=:all: --python-version 3.11 \
        --platform manylinux2014_aarch64 --platform manylinux_2_27_aarch64 \
        --platform manylinux_2_28_aarch64 --platform manylinux_2_34_aarch64 "$@"
}

rm -rf "$work/wheel" "$work/forebay"
python3 -m pip wheel --quiet --no-deps --wheel-dir "$work/wheel" .
wheel=$(echo "$work"/wheel/*.whl)
arm_pip --target "$work/forebay" --no-deps "$wheel"
if ! cat pyproject.toml deploy/test-aarch64.sh | cmp -s - "$work/site/made-from"; then
    rm -rf "$work/site"
    arm_pip --target "$work/site" "$wheel" \
        hypothesis onnx pandas psutil pymodbus pytest pytest-timeout scipy
    cat pyproject.toml deploy/test-aarch64.sh >"$work/site/made-from"
fi

# -0 makes this script sys.executable, so the processes that tests start are emulated too.
cat >"$work/python" <<END
#!/bin/sh
export PYTHONHOME="$root/usr" PYTHONPATH="$work/forebay:$work/site" PYTHONNOUSERSITE=1
exec qemu-aarch64-static -cpu cortex-a72 -L "$root" -0 "$work/python" "$root/usr/bin/python3.11" -S "\$@"
END
chmod +x "$work/python"

export ORT_DISABLE_TELEMETRY=1
"$work/python" -c 'import platform; print("Python", platform.python_version(), "on", platform.machine())'
"$work/python" -m forebay_device.decomposition # compiles it once, for all the tests
# The soak starts the station too many times for an emulator.
[ $# -gt 0 ] || set -- tests/bridge tests/device --ignore tests/device/station/test_soak.py
exec "$work/python" -m pytest -p no:cacheprovider --timeout 1800 "$@"
